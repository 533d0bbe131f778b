// A causal convolution of each channel by itself, over a token and its nearest ancestors.
#pragma once

#include <cstddef>
#include <string>

#include "model/residual.h"

namespace tessera {

class CausalConvolution {
 public:
  CausalConvolution(const Modules& modules, const std::string& name, std::size_t channels, std::size_t taps,
                    bool has_bias, Activation activation);

  // `in` has every row of the batch, and `out` those from `first` on.
  void apply(const Batch& batch, Rows in, std::size_t first, Rows out) const;

 private:
  Activation activation_;
  RowBuffer buffer_;
  Rows weights_;  // [taps, channels], the oldest tap first
  Buffer<float> bias_;
};

}  // namespace tessera
