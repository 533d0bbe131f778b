#include "linalg/winograd.h"

#include <array>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats power_of_two_below(Floats x) {
  return hn::And(x, hn::BitCast(FloatTag(), hn::Set(hn::RebindToUnsigned<FloatTag>(), 0x7F800000)));
}

struct Scaling {
  Floats scale;
  Floats factor;  // what the numbers are multiplied by
};

// For `count` vectors that lie `stride` apart: one for each lane, or with OneRow one for them all. `count` is
// a multiple of 3. The peak comes first, so that no square overflows.
template <bool OneRow>
HWY_INLINE Scaling scaling_of(const float* values, std::size_t count, std::size_t stride) {
  constexpr float kNorm = 32;            // with this, no scale is above its peak
  constexpr float kMinPeak = 0x1p-120F;  // and with this, no factor overflows
  const FloatTag d;
  Floats chains[] = {splat(0), splat(0), splat(0)};
  for (std::size_t i = 0; i < count; i += 3) {
#pragma GCC unroll 3
    for (std::size_t c = 0; c < 3; ++c)
      chains[c] = hn::Max(hn::Abs(hn::LoadU(d, values + (i + c) * stride)), chains[c]);
  }
  Floats peak = hn::Max(hn::Max(chains[0], chains[1]), chains[2]);
  if constexpr (OneRow) peak = hn::MaxOfLanes(d, peak);
  const Floats unit = power_of_two_below(hn::Max(peak, splat(kMinPeak)));
  const Floats to_units = hn::Div(splat(1), unit);

  chains[0] = chains[1] = chains[2] = splat(0);
  for (std::size_t i = 0; i < count; i += 3) {
#pragma GCC unroll 3
    for (std::size_t c = 0; c < 3; ++c) {
      const Floats units = hn::Mul(hn::LoadU(d, values + (i + c) * stride), to_units);
      chains[c] = hn::MulAdd(units, units, chains[c]);
    }
  }
  Floats squares = hn::Add(hn::Add(chains[0], chains[1]), chains[2]);
  if constexpr (OneRow) squares = hn::SumOfLanes(d, squares);
  // Doubling the squares makes this the nearest power.
  const Floats norm = power_of_two_below(hn::Sqrt(hn::Max(hn::Add(squares, squares), splat(1))));
  const Floats scale = hn::Mul(unit, hn::Mul(norm, splat(1 / kNorm)));
  return {hn::IfThenZeroElse(hn::Eq(peak, splat(0)), scale), hn::Div(splat(1), scale)};
}

void normalize_along(winograd::LeftBlock<float>& left, std::size_t words) {
  static constexpr auto kSigns = [] {
    std::array<float, winograd::LeftBlock<float>::kStride> signs{};
    for (std::size_t k = 0; k < signs.size(); ++k) signs[k] = k % 6 == 3 ? -1 : 1;
    return signs;
  }();
  const FloatTag d;
  const std::size_t padded = round_up(words, winograd::kRun);
  for (std::size_t row = 0; row < winograd::kRows; ++row) {
    float* const values = left.words[row];
    const Scaling scaling = scaling_of<true>(values, padded / kLanes, kLanes);
    left.scales[row] = hn::GetLane(scaling.scale);
    for (std::size_t k = 0; k < padded; k += kLanes) {
      const Floats factors = hn::Mul(scaling.factor, hn::LoadU(d, &kSigns[k]));
      hn::StoreU(hn::Mul(hn::LoadU(d, values + k), factors), d, values + k);
    }
  }
}

void normalize_across(winograd::RightBlock<float>& right, std::size_t words) {
  const FloatTag d;
  for (std::size_t column = 0; column < winograd::kWidth; column += kLanes) {
    const Scaling scaling = scaling_of<false>(&right.words[0][column], words, winograd::kWidth);
    hn::StoreU(scaling.scale, d, &right.scales[column]);
    Floats first_factor = scaling.factor;
    for (std::size_t k = 0; k < words; k += 3, first_factor = hn::Neg(first_factor)) {
#pragma GCC unroll 3
      for (std::size_t i = 0; i < 3; ++i) {
        float* at = &right.words[k + i][column];
        hn::StoreU(hn::Mul(hn::LoadU(d, at), i == 0 ? first_factor : scaling.factor), d, at);
      }
    }
  }
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void winograd::normalize_rows(LeftBlock<float>& left, std::size_t words, CpuLevel level) {
  TESSERA_KERNEL(row_level(level), normalize_along)(left, words);
}

void winograd::normalize_columns(RightBlock<float>& right, std::size_t words, CpuLevel level) {
  TESSERA_KERNEL(level, normalize_across)(right, words);
}

}  // namespace tessera
#endif
