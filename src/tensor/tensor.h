// An array inside a file or in a caller's memory, read in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/element.h"
#include "tensor/matrix_view.h"

namespace tessera {

class MappedFile;

// The next step after any damage to a model's files.
constexpr std::string_view kFetchAgain = "download or save the checkpoint again";

using Shape = std::vector<std::uint64_t>;

// The number of elements.
std::uint64_t count_of(std::span<const std::uint64_t> shape);

// False if the array would take 2^63 bytes or more. Empty axes are left out, so that no product of any axes
// can overflow.
bool has_possible_size(std::span<const std::uint64_t> shape, std::size_t element_bytes);

// As in "[4, 1024, 768]".
std::string format_shape(std::span<const std::uint64_t> shape);

struct Tensor {
  std::string place;  // for messages: "batch.safetensors:labels"
  ElementType type = ElementType::f32;
  Shape shape;
  bool fortran_order = false;
  bool big_endian = false;
  const char* data = nullptr;
  std::shared_ptr<const void> owner;  // keeps `data` alive
  const MappedFile* file = nullptr;   // the owner, where that is a file
  Shape strides;  // in elements, for a view such as x[:, :-1]; empty where the order decides
  std::shared_ptr<const Scaling> scaling;  // for codes whose scales are stored apart

  std::uint64_t count() const { return count_of(shape); }

  // Real numbers, with the last axis as columns and the others as rows. One axis gives one row.
  MatrixView matrix() const;

  // Which row of matrix() is the `index`th in C order. They differ only past two axes, in Fortran order
  // or with strides. Strides may leave gaps, so the result can lie past matrix().rows.
  std::uint64_t matrix_row(std::uint64_t index) const;

  // The `index`th element in C order: real() takes any type, integer() any that is not real.
  double real(std::uint64_t index) const;
  std::int64_t integer(std::uint64_t index) const;

  // A copy of every element, for biases and other small arrays.
  std::vector<float> floats() const;
};

}  // namespace tessera
