// A round's hidden states, packed for the GEMM. The states are what is packed, so that the far larger weights
// are read in place. A tile of the result therefore has a token in each column.
#pragma once

#include <functional>
#include <vector>

#include "base/buffer.h"
#include "linalg/matmul.h"
#include "score/logit_source.h"

namespace tessera {

class TokenPanels {
 public:
  // Writes one token's hidden state in f32. Tokens count from the start of the round.
  using ReadState = std::function<void(std::size_t token, float* state, std::size_t worker)>;

  TokenPanels(const MatrixView& weights, const MatmulBackend& backend, const ScorerOptions& options,
              ThreadPool& pool);

  TilePlan plan(std::size_t tokens) const;
  void pack(std::size_t tokens, std::size_t token_tile, const ReadState& read_state);

  // Multiplies some rows of the weights by a tile of tokens, or by up to `count` of them from `first` on. The
  // result goes to `after_tile` a panel at a time, while it is still in cache.
  void multiply(const MatrixView& weights, std::size_t tile, std::size_t worker, const AfterTile& after_tile,
                std::size_t first = 0, std::size_t count = SIZE_MAX);

  const MatmulBackend& backend() const { return backend_; }

 private:
  struct alignas(64) Worker {
    Matmul matmul;
    Buffer<float> values;
  };

  std::size_t depth_;
  std::size_t vocabulary_;
  const MatmulBackend& backend_;
  const ScorerOptions& options_;
  ThreadPool& pool_;
  std::vector<PackedMatrix> tiles_;
  std::vector<Worker> workers_;
};

// A tile of that GEMM, whose first row is that of `first_id`, as the reducers take it.
inline LogitTile as_logits(const MatmulTile& tile, std::size_t first_id, const float* target_logits) {
  return {MatrixView::of(tile.data, tile.rows, tile.columns, tile.stride).transposed(), tile.first_column,
          first_id, target_logits};
}

}  // namespace tessera
