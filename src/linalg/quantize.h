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

namespace tessera {

// Depths and widths are padded with zeros to a multiple of this.
constexpr std::size_t kI16Grain = 16;

// One row of any number of blocks, each with its step. Each kI16Grain integers go `out_stride` after the
// last.
void quantize_row(const float* values, std::size_t depth, std::int16_t* out, std::size_t out_stride,
                  float* steps, CpuLevel level);

// One block [depth, width], with a step for each column. The result is [depth / 2, width, 2], since the
// instructions multiply pairs of neighbours in depth.
void quantize_columns(const float* values, std::size_t depth, std::size_t width, std::int16_t* out,
                      float* steps, CpuLevel level);

}  // namespace tessera
