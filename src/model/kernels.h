// The steps between a layer's products. Each works on one row at a time, so no row affects another.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/cpu.h"
#include "model/rows.h"

namespace tessera {

enum class Activation : std::uint8_t { none, gelu_tanh, gelu_erf, relu, silu };

// `gain` and `bias` have a value for each column, and are followed by kPadding readable bytes.
struct LayerKernels {
  // out = (in - mean) / sqrt(variance + epsilon) * gain + bias. The two may be the same rows.
  void (*layer_norm)(Rows in, const float* gain, const float* bias, float epsilon, Rows out);

  // rows = activation(rows + bias)
  void (*add_bias)(Rows rows, const float* bias, Activation activation);

  // The softmax of scale * scores, but for its division. Row i has `first_length` + i scores, and the rest of
  // it becomes zeros. `scale` is positive.
  void (*causal_exponentials)(Rows scores, std::size_t first_length, float scale, float* sums);
};

LayerKernels layer_kernels(CpuLevel level = cpu_level());

}  // namespace tessera
