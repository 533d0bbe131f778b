// Rewrites h . w so that rounding harms it less: as (h * s) . ((w - c) / s) + h . c, where c is the weights'
// mean row and s holds their columns' deviations. A model keeps its huge hidden dimensions where the weights
// hardly vary, so this makes GPT-2's errors 20 times smaller. Nothing here depends on other tokens.
#pragma once

#include <span>
#include <vector>

#include "linalg/precision.h"
#include "score/screen/kernels.h"

namespace tessera {

// Its methods take a row in f32, padded with zeros to padded_depth(), and change it in place.
class Balance {
 public:
  // c and s come from a sample of the rows. A poor sample costs speed, but no accuracy.
  Balance(const MatrixView& weights, Rounding rounding, CpuLevel level);

  std::size_t padded_depth() const { return centre_.size(); }

  // Returns the row's size over a typical row's. The error of its logits is in proportion.
  float apply_to_weights(float* row) const;

  struct State {
    double offset;  // h . c
    float error;    // the standard deviation of the error of a product with a typical row
  };
  State apply_to_state(float* state) const;

 private:
  const ScreenKernels& kernels_;
  Rounding rounding_;
  std::vector<float> centre_;
  std::vector<float> deviations_;
  std::vector<float> inverses_;
  float typical_size_ = 1;
};

}  // namespace tessera
