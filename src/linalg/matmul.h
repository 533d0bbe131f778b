// GEMM: out[m, n] = left[m, k] * right[k, n]. Both operands may be in any type and order. Each element is
// summed in an order that depends on k alone, so no result depends on the other rows and columns, or on how
// callers divide them among threads.
//
//   const PackedMatrix weights(tensor.matrix().transposed(), choose_backend(precision));
//   Matmul matmul;  // one for each thread
//   matmul.multiply(MatrixView::of(x, tokens, in, in), weights, {.data = y, .stride = out},
//                   [&](const MatmulTile& tile) { add_bias_and_gelu(tile); });
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "linalg/backend.h"

namespace tessera {

// A right operand [depth, columns], as a back end's panels of a few columns each.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  PackedMatrix(const MatrixView& right, const MatmulBackend& backend) { pack(right, backend); }

  // Reuses the memory of an earlier call.
  void pack(const MatrixView& right, const MatmulBackend& backend);

  // Makes no copy. `right` stays in its stored type, and must outlive this. Each multiplication packs a block
  // at a time in cache, which gives the same bits and costs little if the left operand has many rows.
  void pack_on_use(const MatrixView& right, const MatmulBackend& backend);

  // pack() in steps. Any number of threads may fill different panels, each from its own columns.
  void reset(std::size_t depth, std::size_t columns, const MatmulBackend& backend);
  void fill_panel(std::size_t panel, const MatrixView& its_columns);

  const MatmulBackend& backend() const { return *backend_; }
  std::size_t depth() const { return depth_; }
  std::size_t columns() const { return columns_; }
  std::size_t panel_width() const { return backend_->traits().panel_width; }
  std::size_t panels() const { return divide_up(columns_, panel_width()); }

 private:
  friend class Matmul;
  // Where the block that starts at `row` of a panel lies in bytes_.
  std::size_t offset(std::size_t panel, std::size_t row) const {
    return panel * panel_bytes_ + row / backend_->traits().depth_block * block_bytes_;
  }

  // The memory that the block at that row and column comes from.
  Strip::Upcoming source_of(std::size_t row, std::size_t column) const;

  const MatmulBackend* backend_ = nullptr;
  std::size_t depth_ = 0;
  std::size_t columns_ = 0;
  std::size_t block_bytes_ = 0;
  std::size_t panel_bytes_ = 0;
  Buffer<char> bytes_;
  std::optional<MatrixView> stored_;  // after pack_on_use()
};

// Which columns of the result to compute, and where they go. Nothing else is written.
struct MatmulOutput {
  float* data = nullptr;  // takes row 0 of `first_column`
  std::size_t stride = 0;
  std::size_t first_column = 0;    // a multiple of the panel width
  std::size_t columns = SIZE_MAX;  // at most; by default all the rest
  bool accumulate = false;         // adds to what is there, as a residual connection does
};

// A finished part of the output, still in cache: many rows of one panel.
struct MatmulTile {
  float* data;
  std::size_t stride;
  std::size_t first_row;     // of the left operand
  std::size_t first_column;  // of the right operand
  std::size_t rows;
  std::size_t columns;
};
using AfterTile = std::function<void(const MatmulTile&)>;

// One thread's scratch space.
class Matmul {
 public:
  // Each element of the output is given to `after_tile` exactly once. A call is quickest with the back end's
  // long_row_block() of rows, and with many columns. At Precision::f32, `left` may have fewer columns than
  // right.depth(), as in causal attention, and the rest of `right` is not used.
  void multiply(const MatrixView& left, const PackedMatrix& right, MatmulOutput out,
                const AfterTile& after_tile = {});

 private:
  void multiply_rows(const MatrixView& left, std::size_t first_row, const PackedMatrix& right,
                     const MatmulOutput& out, const AfterTile& after_tile);

  // The packed block of `right` from row `k` on, which is made now if `right` is packed on use.
  const char* panel_of(const PackedMatrix& right, std::size_t k, std::size_t depth, const MatmulTile& tile);

  Buffer<char> left_;
  Buffer<char> panel_;
};

}  // namespace tessera
