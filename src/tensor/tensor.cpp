#include "tensor/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace tessera {
namespace {

// Where Fortran order puts the element that C order puts at `index`.
std::uint64_t fortran_index(std::span<const std::uint64_t> axes, std::uint64_t index) {
  std::uint64_t result = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    result = result * *axis + index % *axis;
    index /= *axis;
  }
  return result;
}

std::span<const std::uint64_t> leading_axes(const Shape& shape) {
  return std::span(shape).first(shape.empty() ? 0 : shape.size() - 1);
}

// How many elements lie before the one that C order puts at `index` of these first axes.
std::uint64_t strided_offset(std::span<const std::uint64_t> axes, const Shape& strides, std::uint64_t index) {
  std::uint64_t offset = 0;
  for (std::size_t axis = axes.size(); axis-- != 0; index /= axes[axis])
    offset += index % axes[axis] * strides[axis];
  return offset;
}

// The greatest step of which every row's offset is a multiple.
std::uint64_t common_row_stride(const Shape& strides) {
  std::uint64_t step = 0;
  for (const std::uint64_t stride : leading_axes(strides)) step = std::gcd(step, stride);
  return step;
}

const char* address_of(const Tensor& tensor, std::uint64_t index) {
  if (!tensor.strides.empty())
    return tensor.data + strided_offset(tensor.shape, tensor.strides, index) * size_of(tensor.type);
  return tensor.data +
         (tensor.fortran_order ? fortran_index(tensor.shape, index) : index) * size_of(tensor.type);
}

}  // namespace

std::string format_shape(std::span<const std::uint64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::uint64_t count_of(std::span<const std::uint64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
}

bool has_possible_size(std::span<const std::uint64_t> shape, std::size_t element_bytes) {
  auto bytes = static_cast<std::int64_t>(element_bytes);
  return std::ranges::none_of(
      shape, [&](std::uint64_t size) { return size != 0 && __builtin_mul_overflow(bytes, size, &bytes); });
}

MatrixView Tensor::matrix() const {
  const std::size_t rows = count_of(leading_axes(shape));
  const std::size_t columns = shape.empty() ? 1 : shape.back();
  if (!strides.empty())
    return {data, type, rows, columns, common_row_stride(strides), strides.back(), big_endian};
  return {data,       type, rows,         columns, fortran_order ? 1 : columns, fortran_order ? rows : 1,
          big_endian, 0,    scaling.get()};
}

std::uint64_t Tensor::matrix_row(std::uint64_t index) const {
  if (!strides.empty()) {
    const std::uint64_t step = common_row_stride(strides);
    return step == 0 ? 0 : strided_offset(leading_axes(shape), strides, index) / step;
  }
  return fortran_order ? fortran_index(leading_axes(shape), index) : index;
}

double Tensor::real(std::uint64_t index) const {
  if (is_quantized(type)) {
    const MatrixView view = matrix();
    return view.at(matrix_row(index / view.columns), index % view.columns);
  }
  return read_real(address_of(*this, index), type, big_endian);
}

std::int64_t Tensor::integer(std::uint64_t index) const {
  return read_integer(address_of(*this, index), type, big_endian);
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values(count());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(real(i));
  return values;
}

}  // namespace tessera
