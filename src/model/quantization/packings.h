// How each library keeps a weight in several tensors.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/quantization/quantization.h"

namespace tessera {

// The tensors of one weight, by how their names end.
struct WeightTensors {
  std::string stem;
  ArrayIndex by_ending;

  bool has(std::string_view ending) const { return by_ending.contains(ending); }

  // Fails unless it is there and holds something.
  Tensor get(std::string_view ending) const;
};

// A tensor whose name has one of the `markers` at its end shows a weight, provided that one of the `codes` is
// there too. The weight is then named STEM + `result`.
struct Layout {
  Packing packing;
  std::vector<std::string_view> markers;
  std::vector<std::string_view> codes;
  std::vector<std::string_view> others;
  std::string_view result;
  Tensor (*join)(const WeightTensors& tensors, const Quantization& quantization);
};

const std::vector<Layout>& weight_layouts();

}  // namespace tessera
