#include "linalg/quantize.h"

#include <algorithm>

#include "base/simd.h"
#include "linalg/precision.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/quantize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// The steps for `count` vectors that lie `stride` apart: one for each lane, or with OneBlock one for them
// all.
//
// The norm is taken of a coarse copy, in whole numbers up to kCoarse. Their squares add up exactly in f32, so
// the order of the sum does not matter, and no magnitude overflows.
template <bool OneBlock>
HWY_INLINE Floats steps_of(const float* values, std::size_t count, std::size_t stride) {
  constexpr float kCoarse = 255;
  static_assert(kI16Block * kCoarse * kCoarse < 1 << 24);
  constexpr float kMaxRounding = 8;  // what rounding can add to a block's norm
  static_assert(kMaxRounding * kMaxRounding >= kI16Block / 4.0F);
  constexpr float kMaxNorm = 46300;
  constexpr float kMaxValue = 32760;
  constexpr float kMinPeak = 0x1p-110F;  // keeps the step and its inverse normal

  const FloatTag d;
  Floats peak = splat(kMinPeak);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) peak = hn::Max(hn::Abs(hn::LoadU(d, values + i * stride)), peak);
  if constexpr (OneBlock) peak = hn::MaxOfLanes(d, peak);

  const Floats to_coarse = hn::Div(splat(kCoarse), peak);
  Floats squares = hn::Zero(d);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    const Floats coarse = hn::Round(hn::Mul(hn::LoadU(d, values + i * stride), to_coarse));
    squares = hn::MulAdd(coarse, coarse, squares);
  }
  if constexpr (OneBlock) squares = hn::SumOfLanes(d, squares);

  const Floats norm = hn::Add(hn::Sqrt(squares), splat(kMaxRounding));
  return hn::Mul(peak, at_least(splat(1 / kMaxValue), hn::Mul(norm, splat(1 / (kMaxNorm * kCoarse)))));
}

HWY_INLINE auto integers(const float* values, Floats factor) {
  return hn::NearestInt(hn::Mul(hn::LoadU(FloatTag(), values), factor));
}

void quantize_along(const float* values, std::size_t depth, std::int16_t* out, std::size_t out_stride,
                    float* steps) {
  const hn::Rebind<std::int16_t, FloatTag> narrow;
  // All the steps come first, so that their long chains of arithmetic overlap.
  for (std::size_t first = 0; first < depth; first += kI16Block) {
    const std::size_t vectors = std::min(kI16Block, depth - first) / kLanes;
    steps[first / kI16Block] = hn::GetLane(steps_of<true>(values + first, vectors, kLanes));
  }
  for (std::size_t first = 0; first < depth; first += kI16Block) {
    const Floats factor = splat(1 / steps[first / kI16Block]);
    for (std::size_t k = first; k < std::min(first + kI16Block, depth); k += kI16Grain, out += out_stride) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kI16Grain; i += kLanes)
        hn::StoreU(hn::DemoteTo(narrow, integers(values + k + i, factor)), narrow, out + i);
    }
  }
}

void quantize_across(const float* values, std::size_t depth, std::size_t width, std::int16_t* out,
                     float* steps) {
  const hn::RebindToSigned<FloatTag> di;
  for (std::size_t column = 0; column < width; column += kLanes) {
    const Floats step = steps_of<false>(values + column, depth, width);
    hn::StoreU(step, FloatTag(), steps + column);
    const Floats factor = hn::Div(splat(1), step);
    for (std::size_t k = 0; k < depth; k += 2) {
      const auto low = hn::And(integers(values + k * width + column, factor), hn::Set(di, 0xFFFF));
      const auto high = hn::ShiftLeft<16>(integers(values + (k + 1) * width + column, factor));
      hn::StoreU(hn::Or(low, high), di, reinterpret_cast<std::int32_t*>(out + k * width) + column);
    }
  }
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void quantize_row(const float* values, std::size_t depth, std::int16_t* out, std::size_t out_stride,
                  float* steps, CpuLevel level) {
  TESSERA_KERNEL(level, quantize_along)(values, depth, out, out_stride, steps);
}

void quantize_columns(const float* values, std::size_t depth, std::size_t width, std::int16_t* out,
                      float* steps, CpuLevel level) {
  TESSERA_KERNEL(level, quantize_across)(values, depth, width, out, steps);
}

}  // namespace tessera
#endif
