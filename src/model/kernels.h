// The steps between a layer's products. Each works on one row at a time, so no row affects another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cpu.h"
#include "model/rows.h"

namespace tessera {

enum class Activation : std::uint8_t {
  none,
  gelu_tanh,
  gelu_erf,
  relu,
  silu,
  gelu_sigmoid,
  relu_squared,
  sigmoid
};

// RMSNorm is LayerNorm with the mean taken as 0.
enum class NormKind : std::uint8_t { layer, rms };

// `gain` and `bias` have a value for each column, and are followed by kPadding readable bytes.
struct LayerKernels {
  // out = (in - mean) / sqrt(variance + epsilon) * gain + bias. The two may be the same rows.
  void (*normalize)(NormKind kind, Rows in, const float* gain, const float* bias, float epsilon, Rows out);

  // rows = activation(rows + bias)
  void (*add_bias)(Rows rows, const float* bias, Activation activation);

  // gates = activation(gates) * values
  void (*gate)(Rows gates, Rows values, Activation activation);

  // out = the sum of weights[i] * rows[i], for one row and column by column
  void (*weigh_rows)(std::span<const float* const> rows, Rows weights, std::span<float> out);
};

LayerKernels layer_kernels(CpuLevel level = cpu_level());

}  // namespace tessera
