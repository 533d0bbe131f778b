// What the two scorers share: the grid of tasks, and the step from a tile of logits to a partial result.
//
// A task is one tile of tokens and one span of the vocabulary, which is a few tiles long. Spans follow from
// the vocabulary and the options alone, and join in order, so the thread count changes nothing. Tokens go in
// rounds, which bound the memory of the tasks' results.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "score/kernels.h"
#include "score/scorer.h"

namespace tessera {

struct TilePlan {
  std::size_t token_tile;
  std::size_t vocab_tile;
  std::size_t least_span;  // in entries of the vocabulary
  std::size_t max_tiles;   // of tokens in a round
};

class TiledScorer : public Scorer {
 public:
  Partials score(const MatrixView& rows, std::span<const Target> targets) final;

 protected:
  TiledScorer(const ScorerOptions& options, ThreadPool& pool)
      : options_(options), pool_(pool), kernels_(logit_kernels(options.level)) {}

  struct Task {
    const MatrixView& rows;
    std::span<const Target> targets;
    std::size_t tile;  // of tokens, within the round
    std::size_t first_id;
    std::size_t end_id;
    std::size_t vocab_tile;
    std::size_t worker;
    Partials& results;  // one for each target, empty at first
  };

  virtual std::size_t vocabulary(const MatrixView& rows) const = 0;
  virtual TilePlan plan(const MatrixView& rows, std::size_t tokens) const = 0;
  virtual void start_round(const MatrixView& /*rows*/, std::span<const Target> /*targets*/,
                           std::size_t /*token_tile*/) {}
  virtual void run(const Task& task) = 0;

  bool adjusts_logits() const { return options_.logit_scale != 1 || options_.softcap != 0; }
  bool wants_statistics() const { return options_.sum_logits || options_.details || options_.top_k != 0; }

  // Merges one token's logits from `first_id` on, one row with the given maximum and sum, into the task's
  // results. If wants_statistics(), they are f32 and side by side. Only rank needs `target_logit`.
  void add_tile(const Task& task, std::size_t token, const MatrixView& logits, std::size_t first_id,
                MaxAndSum reduced, float target_logit) const;

  const ScorerOptions options_;
  ThreadPool& pool_;
  const LogitKernels& kernels_;

 private:
  void join_spans(std::size_t tokens, std::size_t token_tile, std::size_t spans, Partials& results,
                  std::size_t first);
  void add_statistics(std::span<const float> logits, std::size_t first_id, std::size_t target,
                      float target_logit, Partial& partial) const;
  void add_candidates(std::span<const float> logits, std::size_t first_id, std::span<Candidate> best) const;

  std::vector<Partials> task_results_;
};

}  // namespace tessera
