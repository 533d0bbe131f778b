// The two kinds of module that have weights.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "linalg/matmul.h"
#include "model/decoder_config.h"
#include "model/rows.h"
#include "model/weights.h"

namespace tessera {

class Norm {
 public:
  Norm(const DecoderConfig& config, Weights& weights, const std::string& name, std::size_t width);

  void apply(Rows in, Rows out) const {
    kernels_.normalize(kind_, in, gain_.data(), bias_.data(), epsilon_, out);
  }

 private:
  LayerKernels kernels_ = layer_kernels();
  NormKind kind_;
  float epsilon_;
  Buffer<float> gain_;
  Buffer<float> bias_;
};

// One thread's scratch space.
struct LinearScratch {
  Matmul matmul;
  RowBuffer low_rank;
};

class Linear {
 public:
  struct Options {
    std::size_t inputs;
    std::size_t outputs;
    bool has_bias;
    Activation activation = Activation::none;
  };

  Linear(const DecoderConfig& config, Weights& weights, const std::string& name, const Options& options);

  std::size_t outputs() const { return matrix_.columns; }
  std::size_t stored_bytes() const { return bytes_of(stored_.type, stored_.count()); }

  // It must come before apply(). The weights are packed now if `may_copy`, and if that takes about as much
  // memory as it frees. Otherwise they stay in their file, and are widened a tile at a time.
  void prepare(const MatmulBackend& backend, bool may_copy);

  // out = activation(in * weights + bias). With `accumulate`, what `out` held is part of the sum.
  void apply(Rows in, Rows out, LinearScratch& scratch, bool accumulate = false) const;

 private:
  void pack(const MatmulBackend& backend);
  void apply_update(const LowRank& update, Rows in, Rows out, LinearScratch& scratch, bool accumulate) const;

  LayerKernels kernels_ = layer_kernels();
  Tensor stored_;
  MatrixView matrix_;  // [inputs, outputs]
  PackedMatrix packed_;
  Buffer<float> bias_;  // empty if there is neither a bias nor an activation
  Activation activation_;
  std::optional<LowRank> update_;
};

}  // namespace tessera
