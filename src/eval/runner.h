// Gathers requests into batches. For each it runs the baseline once, and then each model and the scorer.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "base/context.h"
#include "eval/baseline/pairing.h"
#include "eval/baseline/saved.h"
#include "eval/batch_progress.h"
#include "eval/metrics.h"
#include "eval/parts.h"
#include "model/model.h"
#include "score/scorer.h"

namespace tessera {
class LogitCache;
}

namespace tessera::eval {

// What a request costs, in tokens. Choices share their context, and even an empty request has a place in a
// shard.
std::uint64_t weight_of(const Request& request);

class Runner {
 public:
  // All but the models may be missing. Parts and the writer are those of a lone model.
  struct Setup {
    std::span<const std::shared_ptr<Model>> models;
    Baseline* baseline;
    std::span<const Pairing> pairings;  // of each model with the baseline
    const Parts* parts;
    BaselineWriter* writer;
  };

  Runner(const Setup& setup, const ScorerOptions& options, const Context& context,
         const ScoredRequestSink& sink);

  void add(Request&& request);

  // Scores the batch, and passes on the requests that are then whole.
  void flush();

  // Of the first model.
  const Metrics& metrics() const { return metrics_; }

 private:
  struct Waiting {
    Request request;
    std::size_t targets = 0;            // that have no score yet
    std::vector<ScoredRequest> scored;  // by each model. They borrow the request when it is whole
  };

  struct BatchScores {
    std::vector<TargetScores> models;
    std::vector<std::vector<float>> part_kls;
  };

  void start_batch();
  BatchScores score_batch();
  TargetScores score(const Model& model, const MatrixView& hidden, std::size_t pairing, ScorerOptions options,
                     LogitCache* cache);
  void take(const BatchScores& scores, std::size_t token, Waiting& into) const;
  void pass_on(Waiting& whole);

  Setup setup_;
  ScorerOptions options_;
  const Context& context_;
  const ScoredRequestSink& sink_;
  ThreadPool pool_;
  std::size_t max_rows_;
  std::size_t passes_;  // that each batch takes
  BatchProgress progress_;
  std::vector<Batch> batches_;  // the same sequences for each model
  std::vector<Target> targets_;
  MatrixView baseline_states_;
  std::deque<Waiting> waiting_;
  std::size_t held_ = 0;
  Metrics metrics_;
};

}  // namespace tessera::eval
