#include "model/low_rank.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>

#include "linalg/widen.h"

namespace tessera {
namespace {

void multiply_in_f32(Rows left, const MatrixView& right, Rows out, Scratch& scratch, bool accumulate) {
  PackedMatrix factor;
  factor.pack_on_use(right, choose_backend(Precision::f32));
  scratch.matmul.multiply(left.view(), factor,
                          {.data = out.data, .stride = out.stride, .accumulate = accumulate});
}

// Gives `take` each row of matrix + scale * up * down, and the factor by which DoRA scales it.
void for_each_updated_row(const LowRank& update, const MatrixView& matrix,
                          const std::function<void(std::size_t, std::span<const float>, float)>& take) {
  constexpr std::size_t kRows = 96;
  Scratch scratch;
  for (std::size_t first = 0; first < matrix.rows; first += kRows) {
    const Rows sums = scratch.wide.reset(std::min(kRows, matrix.rows - first), matrix.columns);
    const Rows up = scratch.low_rank.reset(sums.count, update.up.shape[1]);
    widen(matrix.row_range(first, sums.count), sums.data, sums.stride);
    widen(update.up.matrix().row_range(first, up.count), up.data, up.stride);
    scale_rows(up, update.scale);
    multiply_in_f32(up, update.down.matrix(), sums, scratch, /*accumulate=*/true);
    for (std::size_t i = 0; i < sums.count; ++i) {
      double factor = 1;
      if (update.lengths) {
        double squares = 0;
        for (const double value : sums.row(i)) squares += value * value;
        factor = update.lengths->real(first + i) / std::sqrt(squares);
      }
      take(first + i, sums.row(i), static_cast<float>(factor));
    }
  }
}

// Part of a matrix: so many rows and columns from the corner on, with these steps.
Tensor slice_of(Tensor matrix, const Shape& corner, const Shape& shape, const Shape& steps) {
  const MatrixView view = matrix.matrix();
  matrix.data = view.address(corner[0], corner[1]);
  matrix.shape = shape;
  matrix.strides = {view.row_stride * steps[0], view.column_stride * steps[1]};
  return matrix;
}

}  // namespace

// `down` is [experts, rank, inputs], and `up` is [outputs, rank, experts].
LowRank LowRank::of_expert(std::size_t expert, std::size_t count) const {
  const std::size_t rank = down.shape[0] / count;
  return {slice_of(down, {expert * rank, 0}, {rank, down.shape[1]}, {1, 1}),
          slice_of(up, {0, expert}, {up.shape[0], rank}, {1, count}), scale};
}

LowRank LowRank::of_outputs(std::size_t first, std::size_t count, std::size_t step) const {
  return {down, slice_of(up, {first, 0}, {count, up.shape[1]}, {step, 1}), scale};
}

void LowRank::apply(Rows in, Rows out, Scratch& scratch, bool accumulate) const {
  const Rows narrow = scratch.low_rank.reset(in.count, down.shape[0]);
  multiply_in_f32(in, down.matrix().transposed(), narrow, scratch, false);
  scale_rows(narrow, scale);
  multiply_in_f32(narrow, up.matrix().transposed(), out, scratch, accumulate);
}

Buffer<float> LowRank::output_scales(const MatrixView& matrix) const {
  Buffer<float> scales(matrix.rows);
  for_each_updated_row(*this, matrix,
                       [&](std::size_t row, std::span<const float>, float factor) { scales[row] = factor; });
  return scales;
}

Tensor LowRank::merged_into(const MatrixView& matrix) const {
  const auto merged = std::make_shared<Buffer<float>>(matrix.rows * matrix.columns);
  for_each_updated_row(*this, matrix, [&](std::size_t row, std::span<const float> values, float factor) {
    std::ranges::transform(values, merged->data() + row * matrix.columns,
                           [=](float value) { return value * factor; });
  });
  return {.shape = {matrix.rows, matrix.columns},
          .data = reinterpret_cast<const char*>(merged->data()),
          .owner = merged};
}

}  // namespace tessera
