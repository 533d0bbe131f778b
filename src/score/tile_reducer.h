// Turns tiles of logits into partial results: the loss, and the statistics that were asked for.
#pragma once

#include "base/buffer.h"
#include "score/kernels.h"
#include "score/logit_source.h"

namespace tessera {

// Each thread has its own.
class alignas(64) TileReducer {
 public:
  explicit TileReducer(const ScorerOptions& options)
      : options_(options), kernels_(logit_kernels(options.level)) {}

  // `targets` and `results` are those of the tile's task.
  void add(const LogitTile& tile, std::span<const Target> targets, Partials& results);

 private:
  void add_statistics(std::span<const float> logits, std::size_t first_id, std::size_t target,
                      float target_logit, Partial& partial) const;
  void add_candidates(std::span<const float> logits, std::size_t first_id, std::span<Candidate> best) const;

  const ScorerOptions& options_;
  const LogitKernels& kernels_;
  Buffer<float> by_token_;
};

}  // namespace tessera
