// The two kinds of layer that have weights.
#pragma once

#include <cstddef>
#include <string>

#include "base/buffer.h"
#include "linalg/matmul.h"
#include "model/checkpoint.h"
#include "model/kernels.h"
#include "model/rows.h"

namespace tessera {

class LayerNorm {
 public:
  // From NAME.weight and NAME.bias.
  LayerNorm(const Checkpoint& checkpoint, const std::string& name, std::size_t width, float epsilon);

  void apply(Rows in, Rows out) const { kernels_.layer_norm(in, gain_.data(), bias_.data(), epsilon_, out); }

 private:
  LayerKernels kernels_ = layer_kernels();
  Buffer<float> gain_;
  Buffer<float> bias_;
  float epsilon_;
};

class Linear {
 public:
  // From NAME.weight, stored [inputs, outputs], and NAME.bias.
  Linear(const Checkpoint& checkpoint, const std::string& name, std::size_t inputs, std::size_t outputs,
         Activation activation = Activation::none);

  // A layer that computes only some of the outputs.
  Linear slice(std::size_t first, std::size_t count) const;

  // Reads the weights, and leaves only the packed copy in memory. It must come before the two below.
  void pack(const Checkpoint& checkpoint, Precision precision);

  // out = activation(in * weights + bias)
  void apply(Rows in, Rows out, Matmul& matmul) const { multiply(in, out, false, matmul); }

  // residual += in * weights + bias
  void add_to(Rows in, Rows residual, Matmul& matmul) const { multiply(in, residual, true, matmul); }

  const MatmulBackend& backend() const { return packed_.backend(); }

 private:
  Linear() = default;
  void multiply(Rows in, Rows out, bool accumulate, Matmul& matmul) const;

  LayerKernels kernels_ = layer_kernels();
  Tensor stored_;
  std::size_t first_output_ = 0;
  PackedMatrix packed_;
  Buffer<float> bias_;
  Activation activation_ = Activation::none;
};

}  // namespace tessera
