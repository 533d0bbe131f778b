// Matrix products: out[m, n] = left[m, k] * right[k, n]. The right operand is packed once; the left is read
// where it lies, in any type and order. Each element is summed in an order that depends on k alone, so no
// result depends on the other rows and columns, or on how callers share them out among threads.
//
//   const PackedMatrix weights(tensor.matrix(), choose_method(precision, ElementType::f32, tensor.type));
//   Multiplier multiplier;  // one for each thread
//   multiplier.multiply(MatrixView::of(x, tokens, in, in), weights, {.data = y, .stride = out},
//                       [&](const ProductTile& tile) { add_bias_and_gelu(tile); });
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/buffer.h"
#include "linalg/method.h"
#include "tensor/matrix_view.h"

namespace tessera {

// Every method's panel width divides this.
constexpr std::size_t kWidestPanel = 128;

// A call is quickest with a multiple of this many rows, and with many columns: the left operand is copied
// once a call, and the right one is read once for each such block.
std::size_t best_row_block(const ProductMethod& method);

// How many columns are best for a right operand that many calls will use in turn.
std::size_t best_column_block(const ProductMethod& method, std::size_t depth);

class DnnlProduct;

// A right operand [depth, columns], as panels of a few columns each.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  PackedMatrix(const MatrixView& right, const ProductMethod& method) { pack(right, method); }

  // Reuses the memory of an earlier call. For weights stored as [out, in], pass transposed().
  void pack(const MatrixView& right, const ProductMethod& method);

  // pack() in steps. Any number of threads may fill different panels, each from its own columns.
  void reset(std::size_t depth, std::size_t columns, const ProductMethod& method);
  void fill_panel(std::size_t panel, const MatrixView& its_columns);

  const ProductMethod& method() const { return method_; }
  std::size_t depth() const { return depth_; }
  std::size_t columns() const { return columns_; }
  std::size_t panel_width() const { return panel_width_; }
  std::size_t panels() const { return (columns_ + panel_width_ - 1) / panel_width_; }

 private:
  friend class Multiplier;
  const char* panel(std::size_t index) const { return bytes_.data() + index * panel_bytes_; }

  ProductMethod method_;
  std::size_t depth_ = 0;
  std::size_t columns_ = 0;
  std::size_t panel_width_ = 1;
  std::size_t panel_bytes_ = 0;
  Buffer<char> bytes_;
  const DnnlProduct* dnnl_ = nullptr;
};

// Which columns of the product to compute, and where they go. Nothing else is written.
struct ProductOutput {
  float* data = nullptr;  // takes row 0 of `first_column`
  std::size_t stride = 0;
  std::size_t first_column = 0;    // a multiple of the panel width
  std::size_t columns = SIZE_MAX;  // at most; by default all the rest
  bool accumulate = false;         // adds to what is there, as a residual connection does
};

// A finished part of the output, still in cache: many rows of one panel.
struct ProductTile {
  float* data;
  std::size_t stride;
  std::size_t first_row;     // of the left operand
  std::size_t first_column;  // of the right operand
  std::size_t rows;
  std::size_t columns;
};
using AfterTile = std::function<void(const ProductTile&)>;

// One thread's scratch space.
class Multiplier {
 public:
  // `left` may have fewer columns than right.depth(), as in causal attention; the rest of `right` is not
  // used. Each element of the output is given to `after_tile` exactly once.
  void multiply(const MatrixView& left, const PackedMatrix& right, ProductOutput out,
                const AfterTile& after_tile = {});

 private:
  void multiply_with_highway(const MatrixView& left, std::size_t first_row, const PackedMatrix& right,
                             const ProductOutput& out, const AfterTile& after_tile);
  void multiply_with_dnnl(const MatrixView& left, std::size_t first_row, const PackedMatrix& right,
                          const ProductOutput& out, const AfterTile& after_tile);

  Buffer<float> floats_;
  Buffer<char> parts_;
};

}  // namespace tessera
