#include "score/screen/kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "score/screen/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

double dot(std::span<const float> a, const float* b) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> narrow;
  constexpr std::size_t kDoubles = hn::MaxLanes(decltype(d)());
  constexpr std::size_t kChains = std::min<std::size_t>(16 / kDoubles, 4);
  hn::Vec<decltype(d)> sums[kChains];
  for (auto& sum : sums) sum = hn::Zero(d);
  for (std::size_t i = 0; i < a.size(); i += kChains * kDoubles) {
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kChains; ++c) {
      sums[c] = hn::MulAdd(hn::PromoteTo(d, hn::LoadU(narrow, &a[i + c * kDoubles])),
                           hn::PromoteTo(d, hn::LoadU(narrow, b + i + c * kDoubles)), sums[c]);
    }
  }
#pragma GCC unroll 4
  for (std::size_t c = 1; c < kChains; ++c) sums[0] = hn::Add(sums[0], sums[c]);
  return hn::GetLane(hn::SumOfLanes(d, sums[0]));
}

void balance(std::span<float> values, const float* centre, const float* factors) {
  const FloatTag d;
  for (std::size_t i = 0; i < values.size(); i += kLanes) {
    const Floats centred = hn::Sub(hn::LoadU(d, &values[i]), hn::LoadU(d, centre + i));
    hn::StoreU(hn::Mul(centred, hn::LoadU(d, factors + i)), d, &values[i]);
  }
}

float size(std::span<const float> values, const Rounding& rounding) {
  const FloatTag d;
  const std::size_t block = rounding.block;
  const std::size_t step = std::max(block, kLanes);
  Floats fourths = hn::Zero(d);
  for (std::size_t first = 0; first < values.size(); first += step) {
    Floats squares = hn::Zero(d);
    Floats peak = hn::Zero(d);
    for (std::size_t i = first; i < std::min(first + step, values.size()); i += kLanes) {
      const Floats value = hn::LoadU(d, &values[i]);
      squares = hn::MulAdd(value, value, squares);
      peak = hn::Max(hn::Abs(value), peak);
    }
    if (block != 1) {
      peak = hn::Mul(hn::MaxOfLanes(d, peak), splat(rounding.peak_weight));
      squares = at_least(hn::Mul(peak, peak), hn::SumOfLanes(d, squares));
    }
    fourths = hn::MulAdd(squares, squares, fourths);
  }
  return std::sqrt(std::sqrt(hn::GetLane(block == 1 ? hn::SumOfLanes(d, fourths) : fourths)));
}

void add_to_columns(const MatmulTile& tile, const float* offsets) {
  const FloatTag d;
  const auto [data, stride, first_row, first_column, rows, columns] = tile;
  for (std::size_t column = 0; column < columns; column += kLanes) {
    const Floats offset = hn::LoadU(d, offsets + column);
    float* at = data + column;
#pragma GCC unroll 4
    for (std::size_t row = 0; row < rows; ++row, at += stride)
      hn::StoreU(hn::Add(hn::LoadU(d, at), offset), d, at);
  }
}

using KeyTag = hn::RebindToUnsigned<FloatTag>;

// About -log(u), where u is `key` as a fraction. A float's bits are a logarithm that is straight between the
// powers of two, and noise_tail_probability() follows the same lines, so the approximation biases nothing.
HWY_INLINE Floats noise(hn::Vec<KeyTag> key) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> di;
  const Floats drawn = hn::ConvertTo(d, hn::BitCast(di, hn::ShiftRight<1>(key)));
  const auto steps = hn::Sub(hn::BitCast(di, hn::Set(d, 0x1p31F)), hn::BitCast(di, drawn));
  return hn::Mul(hn::ConvertTo(d, steps), hn::Set(d, std::numbers::ln2_v<float> * 0x1p-23F));
}

void find_hits(const MatmulTile& tile, const TileThresholds& thresholds, Hit* found, std::uint32_t* counts) {
  const FloatTag d;
  const auto [data, stride, first_row, first_column, rows, columns] = tile;
  const auto [sizes, bonuses, row_keys, margins, column_keys, leader_thresholds, sample_thresholds] =
      thresholds;
  std::fill_n(counts, columns, 0);
  for (std::uint32_t column = 0; column < columns; column += kLanes) {
    const Floats margin = hn::LoadU(d, margins + column);
    const auto key = hn::LoadU(KeyTag(), column_keys + column);
    const Floats leader_threshold = hn::LoadU(d, leader_thresholds + column);
    const Floats sample_threshold = hn::LoadU(d, sample_thresholds + column);
    const float* at = data + column;
    for (std::uint32_t row = 0; row < rows; ++row, at += stride) {
      const Floats upper = hn::MulAdd(margin, hn::Set(d, sizes[row]), hn::LoadU(d, at));
      const Floats priority = hn::Add(hn::Add(upper, hn::Set(d, bonuses[row])),
                                      noise(hn::Add(key, hn::Set(KeyTag(), row_keys[row]))));
      const auto reached = hn::Or(hn::Ge(upper, leader_threshold), hn::Ge(priority, sample_threshold));
      if (HWY_LIKELY(hn::AllFalse(d, reached))) continue;
      std::uint64_t lanes = 0;
      hn::StoreMaskBits(d, reached, reinterpret_cast<std::uint8_t*>(&lanes));
      float uppers[kLanes];
      float priorities[kLanes];
      hn::StoreU(upper, d, uppers);
      hn::StoreU(priority, d, priorities);
      for (; lanes != 0; lanes &= lanes - 1) {
        const std::size_t lane = std::countr_zero(lanes);
        found[(column + lane) * rows + counts[column + lane]++] = {row, uppers[lane], priorities[lane]};
      }
    }
  }
}

constexpr ScreenKernels kKernels = {dot, balance, size, add_to_columns, find_hits};

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

double noise_tail_probability(double needed) {
  double halvings = 0;
  const double rest = std::modf(std::max(needed, 0.0) / std::numbers::ln2, &halvings);
  return std::exp2(-halvings) * (1 - rest / 2);
}

const ScreenKernels& screen_kernels(CpuLevel level) { return TESSERA_KERNEL(level, kKernels); }

}  // namespace tessera
#endif
