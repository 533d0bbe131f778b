// Rounding to block-scaled 16-bit integers. Each block of depth is scaled to a Euclidean norm of at most
// 46,340, which is the root of 2^31. By Cauchy-Schwarz the dot product of two blocks then fits in 32 bits,
// and any overflow on the way wraps back.
//
// A block's step is what one unit of its integers stands for. It is NaN if the block holds NaN or an
// infinity. Every CpuLevel gives the same bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/cpu.h"
#include "tensor/matrix_view.h"

namespace tessera {

// Depths are padded with zeros to a multiple of this.
constexpr std::size_t kI16Grain = 16;

// A block's norm is scaled to this, unless an integer would then pass the limit.
constexpr float kI16Norm = 46300;

struct Quantizer {
  CpuLevel level;
  float limit = 32760;  // of an integer's size

  struct Output {
    std::int16_t* values;
    std::size_t row_stride;
    std::size_t grain_stride;  // from each kI16Grain integers of a row to the next
    float* steps;              // one for each row
  };

  // Rows of one block each, in any type and order.
  void rows(const MatrixView& block, const Output& out) const;

  // Columns of one block each, and zeros up to `width`, which is a multiple of 16. The result is
  // [depth / 2, width, 2], since the instructions multiply pairs of neighbours in depth.
  void columns(const MatrixView& block, std::size_t width, std::int16_t* out, float* steps) const;
};

}  // namespace tessera
