// Activations: a row of floats for each token.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "linalg/widen.h"
#include "tensor/matrix_view.h"

namespace tessera {

// A view. kPadding bytes after its last row may be read.
struct Rows {
  float* data = nullptr;
  std::size_t count = 0;
  std::size_t width = 0;
  std::size_t stride = 0;

  float* operator[](std::size_t row) const { return data + row * stride; }
  std::span<float> row(std::size_t index) const { return {(*this)[index], width}; }
  Rows range(std::size_t first, std::size_t size) const { return {(*this)[first], size, width, stride}; }
  Rows columns(std::size_t first, std::size_t size) const { return {data + first, count, size, stride}; }
  Rows head(std::size_t index, std::size_t size) const { return columns(index * size, size); }
  MatrixView view() const { return MatrixView::of(data, count, width, stride); }
};

class RowBuffer {
 public:
  // Uninitialized rows in place of the earlier ones. They lie an odd number of cache lines apart: at a width
  // such as 3,072, a column would otherwise fall into a single set of the cache.
  Rows reset(std::size_t count, std::size_t width) {
    constexpr std::size_t kLine = 64 / sizeof(float);
    const std::size_t stride = (divide_up(width, kLine) | 1) * kLine;
    values_.clear();
    values_.resize(count * stride);
    return {values_.data(), count, width, stride};
  }

 private:
  Buffer<float> values_;
};

inline void copy_rows(Rows from, Rows to) {
  for (std::size_t i = 0; i < from.count; ++i) std::ranges::copy(from.row(i), to[i]);
}

inline void clear_rows(Rows rows) {
  for (std::size_t i = 0; i < rows.count; ++i) std::ranges::fill(rows.row(i), 0.0F);
}

inline Rows gather_rows(Rows from, std::span<const std::uint32_t> rows, RowBuffer& into) {
  const Rows gathered = into.reset(rows.size(), from.width);
  for (std::size_t i = 0; i < rows.size(); ++i) std::ranges::copy(from.row(rows[i]), gathered[i]);
  return gathered;
}

inline void add_rows(Rows terms, Rows sums) {
  for (std::size_t i = 0; i < sums.count; ++i) add_to(sums.row(i), terms[i], cpu_level());
}

inline void scale_columns(Rows rows, const float* factors) {
  for (std::size_t i = 0; i < rows.count; ++i)
    std::transform(rows[i], rows[i] + rows.width, factors, rows[i], std::multiplies());
}

inline void scale_rows(Rows rows, float factor) {
  for (std::size_t i = 0; i < rows.count; ++i) {
    for (float& value : rows.row(i)) value *= factor;
  }
}

}  // namespace tessera
