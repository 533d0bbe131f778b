// Gathers requests into batches, and runs the model and the scorer on each.
#pragma once

#include <deque>
#include <vector>

#include "base/context.h"
#include "eval/baseline/pairing.h"
#include "eval/baseline/saved.h"
#include "eval/batch_progress.h"
#include "eval/metrics.h"
#include "model/model.h"
#include "score/scorer.h"

namespace tessera::eval {

// What a request costs, in tokens. Choices share their context, and even an empty request has a place in a
// shard.
std::uint64_t weight_of(const Request& request);

class Runner {
 public:
  // `pairing` and `writer` may be null.
  Runner(Model& model, const ScorerOptions& options, const Context& context, const ScoredRequestSink& sink,
         const Pairing* pairing, BaselineWriter* writer);

  void add(Request&& request);

  // Scores the batch, and passes on the requests that are then whole.
  void flush();

  const Metrics& metrics() const { return metrics_; }

 private:
  struct Waiting {
    ScoredRequest scored;
    std::size_t targets = 0;  // that have no score yet
  };

  TargetScores score_batch();
  TargetScores score_pair(const MatrixView& hidden);
  void take(const TargetScores& scores, std::size_t token, ScoredRequest& into);

  Model& model_;
  const Pairing* pairing_;
  BaselineWriter* writer_;
  ScorerOptions options_;
  const Context& context_;
  const ScoredRequestSink& sink_;
  ThreadPool pool_;
  std::size_t max_rows_;
  Batch batch_;
  BatchProgress progress_;
  std::vector<Target> targets_;
  std::deque<Waiting> waiting_;
  std::size_t held_ = 0;
  Metrics metrics_;
};

}  // namespace tessera::eval
