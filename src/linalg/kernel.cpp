#include "linalg/kernel.h"

#include <algorithm>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/load-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

constexpr std::size_t kLineFloats = 16;

// Rows x Width sums stay in registers. A step loads one row of the panel and broadcasts one number from each
// left row, so the left operand needs no transposing. The loops must be unrolled whole for `sums` to be
// registers.
template <std::size_t Rows, std::size_t Width>
HWY_INLINE void multiply_tile(const float* left, const float* panel, std::size_t depth, float* out,
                              std::size_t out_stride, bool accumulate) {
  constexpr std::size_t kVectors = Width / kLanes;
  const FloatTag d;
  Floats sums[Rows][kVectors];
#pragma GCC unroll 32
  for (std::size_t row = 0; row < Rows; ++row) {
    for (std::size_t i = 0; i < Width; i += kLineFloats) __builtin_prefetch(out + row * out_stride + i, 1);
#pragma GCC unroll 32
    for (std::size_t v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
  }

#pragma GCC unroll 4
  for (std::size_t k = 0; k < depth; ++k) {
    Floats right[kVectors];
#pragma GCC unroll 32
    for (std::size_t v = 0; v < kVectors; ++v) right[v] = hn::Load(d, panel + k * Width + v * kLanes);
#pragma GCC unroll 32
    for (std::size_t row = 0; row < Rows; ++row) {
      const Floats factor = hn::Set(d, left[row * kLeftStride + k]);
#pragma GCC unroll 32
      for (std::size_t v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(factor, right[v], sums[row][v]);
    }
  }

#pragma GCC unroll 32
  for (std::size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 32
    for (std::size_t v = 0; v < kVectors; ++v) {
      float* target = out + row * out_stride + v * kLanes;
      hn::StoreU(accumulate ? hn::Add(hn::LoadU(d, target), sums[row][v]) : sums[row][v], d, target);
    }
  }
}

// A tile that sticks out of the output is computed whole, aside.
template <std::size_t Rows, std::size_t Width>
HWY_NOINLINE void multiply_edge(const Strip& strip, std::size_t first_row) {
  float tile[Rows][Width];
  multiply_tile<Rows, Width>(strip.left + first_row * kLeftStride, strip.panel, strip.depth, tile[0], Width,
                             false);
  for (std::size_t row = 0; row < std::min(Rows, strip.rows - first_row); ++row) {
    float* out = strip.out + (first_row + row) * strip.out_stride;
    for (std::size_t i = 0; i < strip.columns; ++i)
      out[i] = strip.accumulate ? out[i] + tile[row][i] : tile[row][i];
  }
}

template <std::size_t Rows, std::size_t Width>
void multiply_strip(const Strip& strip) {
  // Each tile fetches a little of the next panel into L2.
  constexpr std::size_t kFetched = 2 * Rows * Width / kLineFloats * kLineFloats;
  const float* fetch = strip.next_panel;
  const float* const fetch_end = fetch + strip.depth * Width;
  for (std::size_t row = 0; row < strip.rows; row += Rows) {
    for (std::size_t i = 0; i < kFetched && fetch < fetch_end; i += kLineFloats, fetch += kLineFloats) {
      __builtin_prefetch(fetch, 0, 2);
    }
    if (row + Rows <= strip.rows && strip.columns == Width) {
      multiply_tile<Rows, Width>(strip.left + row * kLeftStride, strip.panel, strip.depth,
                                 strip.out + row * strip.out_stride, strip.out_stride, strip.accumulate);
    } else {
      multiply_edge<Rows, Width>(strip, row);
    }
  }
}

template <std::size_t Rows, std::size_t Width>
constexpr ProductKernel kKernel = {Rows, Width, multiply_strip<Rows, Width>};

// 24 of AVX-512's 32 registers; 12 of AVX2's 16, or 24 of NEON's 32.
ProductKernel kernel_in_shape(CpuLevel shape_of) {
  return shape_of >= CpuLevel::avx512 ? kKernel<12, 32> : kKernel<6, 16>;
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

ProductKernel product_kernel(CpuLevel level, CpuLevel shape_of) {
  return TESSERA_KERNEL(level, kernel_in_shape)(shape_of);
}

}  // namespace tessera
#endif
