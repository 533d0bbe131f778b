#include "linalg/quantize.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/simd.h"
#include "linalg/precision.h"
#include "linalg/widen.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/quantize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// The norm is taken of a coarse copy, in whole numbers up to this. Their squares add up exactly in f32, so
// the order of the sum does not matter, and no magnitude overflows.
constexpr float kCoarse = 255;
static_assert(kI16Block * kCoarse * kCoarse < 1 << 24);

// Folds a row's vectors into one, in four chains, since each step would otherwise wait for the last.
template <class Step, class Join>
HWY_INLINE Floats fold(const float* row, std::size_t depth, Floats start, const Step& step,
                       const Join& join) {
  const FloatTag d;
  Floats chains[] = {start, start, start, start};
  std::size_t k = 0;
  for (; k + 4 * kLanes <= depth; k += 4 * kLanes) {
#pragma GCC unroll 4
    for (std::size_t c = 0; c < 4; ++c) chains[c] = step(hn::LoadU(d, row + k + c * kLanes), chains[c]);
  }
  for (; k < depth; k += kLanes) chains[0] = step(hn::LoadU(d, row + k), chains[0]);
  return join(join(chains[0], chains[1]), join(chains[2], chains[3]));
}

HWY_INLINE float peak_of(const float* row, std::size_t depth) {
  constexpr float kMinPeak = 0x1p-110F;  // keeps the step and its inverse normal
  const auto greater = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
  const auto step = [](Floats values, Floats peak) HWY_ATTR { return hn::Max(hn::Abs(values), peak); };
  return hn::GetLane(hn::MaxOfLanes(FloatTag(), fold(row, depth, splat(kMinPeak), step, greater)));
}

HWY_INLINE float step_of(const float* row, std::size_t depth, float peak, float limit) {
  constexpr float kMaxRounding = 8;  // what rounding can add to a block's norm
  static_assert(kMaxRounding * kMaxRounding >= kI16Block / 4.0F);
  const Floats to_coarse = splat(kCoarse / peak);
  const auto plus = [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); };
  const auto step = [&](Floats values, Floats sum) HWY_ATTR {
    const Floats coarse = hn::Round(hn::Mul(values, to_coarse));
    return hn::MulAdd(coarse, coarse, sum);
  };
  const Floats squares = hn::SumOfLanes(FloatTag(), fold(row, depth, splat(0), step, plus));
  const Floats norm = hn::Add(hn::Sqrt(squares), splat(kMaxRounding));
  return peak * hn::GetLane(at_least(splat(1 / limit), hn::Mul(norm, splat(1 / (kI16Norm * kCoarse)))));
}

HWY_INLINE void round_grain(const float* values, Floats factor, std::int16_t* out) {
  const FloatTag d;
#if HWY_TARGET == HWY_AVX2  // Highway would guard against overflow, and narrow each vector alone
  const __m256i low = _mm256_cvtps_epi32(hn::Mul(hn::LoadU(d, values), factor).raw);
  const __m256i high = _mm256_cvtps_epi32(hn::Mul(hn::LoadU(d, values + kLanes), factor).raw);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                      _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), _MM_SHUFFLE(3, 1, 2, 0)));
#else
  const hn::Rebind<std::int16_t, FloatTag> narrow;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kI16Grain; i += kLanes)
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(hn::Mul(hn::LoadU(d, values + i), factor))), narrow,
               out + i);
#endif
}

// Each stage is done for all rows before the next, so that their long chains of arithmetic overlap.
void quantize_f32(const float* values, std::size_t rows, std::size_t depth, std::size_t stride, float limit,
                  const Quantizer::Output& output) {
  const auto [out, row_stride, grain_stride, steps] = output;
  for (std::size_t row = 0; row < rows; ++row) steps[row] = peak_of(values + row * stride, depth);
  for (std::size_t row = 0; row < rows; ++row)
    steps[row] = step_of(values + row * stride, depth, steps[row], limit);
  for (std::size_t row = 0; row < rows; ++row) {
    const Floats factor = splat(1 / steps[row]);
    std::int16_t* grain = out + row * row_stride;
#pragma GCC unroll 4
    for (std::size_t k = 0; k < depth; k += kI16Grain, grain += grain_stride)
      round_grain(values + row * stride + k, factor, grain);
  }
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void Quantizer::rows(const MatrixView& block, const Output& out) const {
  const std::size_t depth = round_up(block.columns, kI16Grain);
  const bool in_place = block.type == ElementType::f32 && block.column_stride == 1 && !block.big_endian &&
                        block.columns == depth &&
                        reinterpret_cast<std::uintptr_t>(block.data) % alignof(float) == 0;
  alignas(64) float copy[kWidenRows * kI16Block];
  if (block.columns != depth) std::ranges::fill(copy, 0.0F);
  for (std::size_t first = 0; first < block.rows; first += kWidenRows) {
    const MatrixView part = block.row_range(first, std::min(kWidenRows, block.rows - first));
    if (!in_place) widen(part, copy, kI16Block, level);
    TESSERA_KERNEL(level, quantize_f32)
    (in_place ? reinterpret_cast<const float*>(part.data) : copy, part.rows, depth,
     in_place ? part.row_stride : kI16Block, limit,
     {out.values + first * out.row_stride, out.row_stride, out.grain_stride, out.steps + first});
  }
}

// Weights lie along the depth, as do the blocks of quantized ones. So they are rounded as they lie, and only
// the pairs of integers are transposed, each as if it were an f32.
void Quantizer::columns(const MatrixView& block, std::size_t width, std::int16_t* out, float* steps) const {
  constexpr std::size_t kColumns = 16;
  const std::size_t pairs = round_up(block.rows, kI16Grain) / 2;
  alignas(64) std::int16_t rounded[kColumns * kI16Block];
  const MatrixView as_pairs =
      MatrixView::of(reinterpret_cast<const float*>(rounded), kColumns, pairs, kI16Block / 2).transposed();
  std::fill(steps + block.columns, steps + width, 0.0F);
  for (std::size_t first = 0; first < width; first += kColumns) {
    if (first + kColumns > block.columns) std::ranges::fill(rounded, 0);
    if (first < block.columns) {
      rows(block.transposed().row_range(first, std::min(kColumns, block.columns - first)),
           {rounded, kI16Block, kI16Grain, steps + first});
    }
    widen(as_pairs, reinterpret_cast<float*>(out) + first, width, level);
  }
}

}  // namespace tessera
#endif
