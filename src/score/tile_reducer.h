// Turns tiles of logits into partial results: the loss, the statistics that were asked for, and the
// divergence from a baseline.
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
  void add(const LogitTile& tile, std::span<const Target> targets, Partials& results) {
    if (tile.baseline != nullptr) return add_pair(tile, targets, results);
    add_one(tile, tile.first_token, targets, results, options_.details);
  }

 private:
  void add_one(const LogitTile& tile, std::size_t first_token, std::span<const Target> targets,
               PerToken<Partial>& results, bool details);
  void add_pair(const LogitTile& tile, std::span<const Target> targets, Partials& results);
  void compare(const MatrixView& logits, const MatrixView& baseline);
  void add_details(std::span<const float> logits, std::size_t first_id, std::size_t target,
                   float target_logit, Partial& partial) const;
  void add_candidates(std::span<const float> logits, std::size_t first_id, std::span<Candidate> best) const;

  const ScorerOptions& options_;
  const LogitKernels& kernels_;
  Buffer<float> by_token_;
  Partials pair_;  // of one tile and its baseline
};

}  // namespace tessera
