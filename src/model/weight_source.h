// Where a decoder gets its weights, by name.
#pragma once

#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace tessera {

class WeightSource {
 public:
  virtual ~WeightSource() = default;

  virtual bool contains(std::string_view name) const = 0;

  // Fails unless the weight is there, holds real numbers and has that shape. It keeps its file mapped.
  virtual Tensor get(std::string_view name, const Shape& shape) const = 0;
};

}  // namespace tessera
