// The two kinds of module that have weights.
#pragma once

#include <cstddef>
#include <string>

#include "base/buffer.h"
#include "linalg/matmul.h"
#include "model/kernels.h"
#include "model/rows.h"
#include "model/weight_source.h"

namespace tessera {

class LayerNorm {
 public:
  // From NAME.weight and NAME.bias.
  LayerNorm(const WeightSource& weights, const std::string& name, std::size_t width, float epsilon);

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
  Linear(const WeightSource& weights, const std::string& name, std::size_t inputs, std::size_t outputs,
         Activation activation = Activation::none);

  // Reads the weights, and leaves only the packed copy in memory. It must come before apply().
  void pack(Precision precision);

  // out = activation(in * weights + bias). With `accumulate`, what `out` held is part of the sum.
  void apply(Rows in, Rows out, Matmul& matmul, bool accumulate = false) const;

  const MatmulBackend& backend() const { return packed_.backend(); }

 private:
  LayerKernels kernels_ = layer_kernels();
  Tensor stored_;
  PackedMatrix packed_;
  Buffer<float> bias_;
  Activation activation_;
};

}  // namespace tessera
