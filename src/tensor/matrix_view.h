// A matrix of real numbers that lie elsewhere, in any type and order.
#pragma once

#include <cstddef>

#include "base/cpu.h"
#include "tensor/element.h"
#include "tensor/stored_types.h"

namespace tessera {

struct Scaling;

// Gives the values of a quantized view whose rows are stored rows, with the bits that its type's makers give
// in f32. Whole blocks are quickest. widen() in linalg takes any view.
void dequantize(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level);

struct MatrixView {
  const char* data = nullptr;  // need not be aligned
  ElementType type = ElementType::f32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t row_stride = 0;  // in elements
  std::size_t column_stride = 1;
  bool big_endian = false;
  std::size_t origin = 0;  // a quantized view keeps `data` at its tensor's start, and begins at this value
  const Scaling* scaling = nullptr;

  static MatrixView of(const float* values, std::size_t rows, std::size_t columns, std::size_t row_stride) {
    return {reinterpret_cast<const char*>(values), ElementType::f32, rows, columns, row_stride};
  }

  std::size_t index(std::size_t row, std::size_t column) const {
    return row * row_stride + column * column_stride;
  }
  const char* address(std::size_t row, std::size_t column) const {
    return data + index(row, column) * size_of(type);
  }
  double at(std::size_t row, std::size_t column) const {
    if (!is_quantized(type)) return read_real(address(row, column), type, big_endian);
    float value = 0;
    const MatrixView one = block(row, column, 1, 1);
    dequantize(column_stride == 1 ? one : one.transposed(), &value, 0, CpuLevel::portable);
    return value;
  }

  MatrixView block(std::size_t row, std::size_t column, std::size_t height, std::size_t width) const {
    const std::size_t start = is_quantized(type) ? origin + index(row, column) : 0;
    return {address(row, column), type, height, width, row_stride, column_stride, big_endian, start, scaling};
  }
  MatrixView row_range(std::size_t first, std::size_t count) const { return block(first, 0, count, columns); }
  MatrixView transposed() const {
    return {data, type, columns, rows, column_stride, row_stride, big_endian, origin, scaling};
  }
};

}  // namespace tessera
