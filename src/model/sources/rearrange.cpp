#include "model/sources/rearrange.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/buffer.h"
#include "linalg/widen.h"

namespace tessera {

Tensor stacked(const std::vector<MatrixView>& parts) {
  const std::size_t columns = parts.front().columns;
  const bool keeps_type = std::ranges::all_of(parts, [&](const MatrixView& part) {
    return part.type == parts.front().type && part.column_stride == 1 && part.row_stride == columns &&
           part.scaling == nullptr;
  });
  const ElementType type = keeps_type ? parts.front().type : ElementType::f32;
  std::size_t rows = 0;
  for (const MatrixView& part : parts) rows += part.rows;

  const auto bytes = std::make_shared<Buffer<char>>(bytes_of(type, rows * columns));
  for (char* to = bytes->data(); const MatrixView& part : parts) {
    const std::size_t size = bytes_of(type, part.rows * columns);
    if (keeps_type) {
      std::memcpy(to, part.data + bytes_of(type, part.origin), size);
    } else {
      widen(part, reinterpret_cast<float*>(to), columns);
    }
    to += size;
  }
  return {.type = type, .shape = {rows, columns}, .data = bytes->data(), .owner = bytes};
}

Tensor mapped(const MatrixView& values, const std::function<float(float)>& change) {
  const auto copy = std::make_shared<Buffer<float>>(values.rows * values.columns);
  widen(values, copy->data(), values.columns);
  std::ranges::transform(*copy, copy->begin(), change);
  return {.shape = {copy->size()}, .data = reinterpret_cast<const char*>(copy->data()), .owner = copy};
}

WeightMatrix regrouped(const WeightMatrix& matrix, const Regrouping& how) {
  const MatrixView& rows = matrix.view();
  std::vector<MatrixView> runs;
  if (how.first != 0) runs.push_back(rows.row_range(0, how.first));
  for (std::size_t start = how.first; start < rows.rows; start += how.outer * how.inner * how.length) {
    for (std::size_t i = 0; i < how.outer; ++i) {
      for (std::size_t j = 0; j < how.inner; ++j)
        runs.push_back(rows.row_range(start + (j * how.outer + i) * how.length, how.length));
    }
  }
  return WeightMatrix(stacked(runs));
}

}  // namespace tessera
