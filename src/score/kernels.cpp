#include "score/kernels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "score/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"
#include "linalg/load-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// Independent chains of work, enough to hide the latency of an addition.
constexpr std::size_t kChains = 4;

// The elements from `index` to `count`, fewer than a vector or just one vector, and then `filler`.
template <ElementType Type = ElementType::f32>
HWY_INLINE Floats load_up_to(const void* array, std::size_t index, std::size_t count, float filler) {
  const auto* bytes = static_cast<const char*>(array);
  if (HWY_LIKELY(index + kLanes <= count)) return load_floats<Type>(FloatTag(), bytes, index);
  char tail[kLanes * size_of(Type)] = {};
  std::copy(bytes + index * size_of(Type), bytes + count * size_of(Type), tail);
  return hn::IfThenElse(hn::FirstN(FloatTag(), count - index), load_floats<Type>(FloatTag(), tail, 0),
                        splat(filler));
}

HWY_INLINE float sum_of_lanes(Floats values) { return hn::GetLane(hn::SumOfLanes(FloatTag(), values)); }

// What to subtract from the logits. Where all are -inf, subtracting their maximum would give NaN.
HWY_INLINE Floats shift_for(Floats max) {
  return hn::IfThenZeroElse(hn::Eq(max, splat(kMinusInfinity)), max);
}

// Vector `chain` of the kChains that start at `index`, in any order of elements. A pair of bf16 widens with
// one shift and one mask, half the work of widening them in order.
template <ElementType Type>
HWY_INLINE Floats load_chain(const char* logits, std::size_t index, std::size_t chain) {
  const FloatTag d;
  if constexpr (Type == ElementType::bf16) {
    const hn::RebindToUnsigned<FloatTag> du;
    const auto pairs =
        hn::BitCast(du, load_floats<ElementType::f32>(d, logits, index / 2 + chain / 2 * kLanes));
    return hn::BitCast(d,
                       chain % 2 == 0 ? hn::ShiftLeft<16>(pairs) : hn::And(pairs, hn::Set(du, 0xFFFF0000)));
  }
  return load_floats<Type>(d, logits, index + chain * kLanes);
}

HWY_INLINE float max_of_lanes(Floats values) { return hn::GetLane(hn::MaxOfLanes(FloatTag(), values)); }

// Finds the maximum first, and then the sum. reduce_row_of() falls back on this for extreme logits.
template <ElementType Type>
HWY_NOINLINE MaxAndSum reduce_in_two_passes(const char* logits, std::size_t count) {
  Floats max = splat(kMinusInfinity);
  for (std::size_t i = 0; i < count; i += kLanes)
    max = hn::Max(max, load_up_to<Type>(logits, i, count, kMinusInfinity));
  const Floats shift = shift_for(hn::MaxOfLanes(FloatTag(), max));
  Floats sum = splat(0);
  for (std::size_t i = 0; i < count; i += kLanes)
    sum = add_exp(sum, hn::Sub(load_up_to<Type>(logits, i, count, kMinusInfinity), shift));
  return {max_of_lanes(max), sum_of_lanes(sum)};
}

// One pass, so that reading and arithmetic overlap. Exponentials are anchored at the greatest of the first
// few logits, and their sum is divided by that of the maximum, so the maximum counts as exactly 1.
template <ElementType Type>
MaxAndSum reduce_row_of(const char* logits, std::size_t count) {
  constexpr std::size_t kStep = kChains * kLanes;
  constexpr std::size_t kStepBytes = kStep * size_of(Type);
  constexpr std::size_t kStepsInSum = 16;  // a sum of short sums loses fewer digits than a long one
  constexpr std::size_t kFetchAhead = 4096;
  Floats max = load_up_to<Type>(logits, 0, count, kMinusInfinity);
  const float anchor = max_of_lanes(max);
  if (!AnchoredExp::accepts(anchor)) return reduce_in_two_passes<Type>(logits, count);

  const AnchoredExp exp(anchor);
  const std::size_t whole = count / kStep * kStep;
  Floats sum = splat(0);
  for (std::size_t first = 0; first < whole; first += kStepsInSum * kStep) {
    Floats sums[2] = {splat(0), splat(0)};  // more would not fit AVX2's registers beside the constants
    const std::size_t end = std::min(first + kStepsInSum * kStep, whole);
    for (std::size_t i = first; i < end; i += kStep) {
#pragma GCC unroll 4
      for (std::size_t line = 0; line < kStepBytes; line += 64)
        __builtin_prefetch(logits + i * size_of(Type) + line + kFetchAhead);
#pragma GCC unroll 2
      for (std::size_t c = 0; c < kChains; c += 2) {
        const Floats even = load_chain<Type>(logits, i, c);
        const Floats odd = load_chain<Type>(logits, i, c + 1);
        max = hn::Max(max, hn::Max(even, odd));
        sums[0] = exp.add_to(sums[0], even);
        sums[1] = exp.add_to(sums[1], odd);
      }
    }
    sum = hn::Add(sum, hn::Add(sums[0], sums[1]));
  }
  for (std::size_t i = whole; i < count; i += kLanes) {
    const Floats rest = load_up_to<Type>(logits, i, count, kMinusInfinity);
    max = hn::Max(max, rest);
    sum = exp.add_to(sum, rest);
  }
  const float greatest = max_of_lanes(max);
  if (!(greatest - anchor < AnchoredExp::kReach)) return reduce_in_two_passes<Type>(logits, count);
  return {greatest, sum_of_lanes(sum) / hn::GetLane(exp.add_to(splat(0), splat(greatest)))};
}

MaxAndSum reduce_row(const char* logits, ElementType type, std::size_t count) {
  if (type == ElementType::bf16) return reduce_row_of<ElementType::bf16>(logits, count);
  if (type == ElementType::f16) return reduce_row_of<ElementType::f16>(logits, count);
  return reduce_row_of<ElementType::f32>(logits, count);
}

void reduce_columns(const MatrixView& tile, float* max, float* sum_exp) {
  const FloatTag d;
  for (std::size_t column = 0; column < tile.columns; column += kLanes) {
    const float* logits = reinterpret_cast<const float*>(tile.data) + column;
    Floats greatest = splat(kMinusInfinity);
    for (std::size_t row = 0; row < tile.rows; ++row)
      greatest = hn::Max(greatest, hn::LoadU(d, logits + row * tile.row_stride));
    const Floats shift = shift_for(greatest);
    Floats sum = hn::Zero(d);
    for (std::size_t row = 0; row < tile.rows; ++row)
      sum = add_exp(sum, hn::Sub(hn::LoadU(d, logits + row * tile.row_stride), shift));
    hn::StoreU(greatest, d, max + column);
    hn::StoreU(sum, d, sum_exp + column);
  }
}

void adjust(const MatmulTile& tile, const float* bias, float scale, float softcap) {
  const FloatTag d;
  const Floats factor = splat(softcap != 0 ? scale / softcap : scale);
  const auto [data, stride, first_row, first_column, rows, columns] = tile;
  for (std::size_t row = 0; row < rows; ++row) {
    const Floats offset = splat(bias != nullptr ? bias[row] : 0);
    for (float *at = data + row * stride, *end = at + columns; at < end; at += kLanes) {
      const Floats z = hn::Mul(hn::Add(hn::LoadU(d, at), offset), factor);
      hn::StoreU(softcap != 0 ? hn::Mul(tanh(z), splat(softcap)) : z, d, at);
    }
  }
}

// Differences from the maximum are small, and so lose fewer digits than logits near -100 would.
double sum(std::span<const float> logits, float max) {
  Floats total = splat(0);
  for (std::size_t i = 0; i < logits.size(); i += kLanes) {
    total = hn::Add(total, hn::Sub(load_up_to(logits.data(), i, logits.size(), max), splat(max)));
  }
  // Entries that are masked with the least finite number overflow f32.
  if (!std::isfinite(sum_of_lanes(total))) return std::accumulate(logits.begin(), logits.end(), 0.0);
  return sum_of_lanes(total) + static_cast<double>(logits.size()) * max;
}

float sum_weighted(std::span<const float> logits, float max) {
  Floats total = splat(0);
  for (std::size_t i = 0; i < logits.size(); i += kLanes) {
    const Floats x = above_underflow(hn::Sub(load_up_to(logits.data(), i, logits.size(), max), splat(max)));
    total = hn::MulAdd(Exponential(x).value(), x, total);
  }
  return sum_of_lanes(total);
}

std::size_t count_above(std::span<const float> logits, float threshold) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < logits.size(); i += kLanes) {
    count += hn::CountTrue(FloatTag(),
                           hn::Gt(load_up_to(logits.data(), i, logits.size(), threshold), splat(threshold)));
  }
  return count;
}

std::size_t find_above(std::span<const float> logits, float threshold) {
  for (std::size_t i = 0; i < logits.size(); i += kLanes) {
    const auto lane = hn::FindFirstTrue(
        FloatTag(), hn::Gt(load_up_to(logits.data(), i, logits.size(), threshold), splat(threshold)));
    if (lane >= 0) return i + lane;
  }
  return logits.size();
}

// A Divergence in each lane. Places are floats, which count the entries of any tile exactly.
struct DivergenceLanes {
  static constexpr float kNoPlace = 1 << 24;

  HWY_INLINE DivergenceLanes(Floats model_max, Floats baseline_max)
      : max(model_max),
        max_of_baseline(baseline_max),
        sum(splat(0)),
        greatest_ratio(splat(0)),
        best(splat(kNoPlace)),
        baseline_best(splat(kNoPlace)) {}

  HWY_INLINE void add(Floats z, Floats b, Floats place) {
    // Below this, exp() is 0 in f64 too, and the entry counts for nothing whatever the model says of it.
    constexpr float kImpossible = -746;
    const Floats x = hn::Sub(b, shift_for(max_of_baseline));
    const Floats log_ratio =
        hn::IfThenElseZero(hn::Gt(x, splat(kImpossible)), hn::Sub(x, hn::Sub(z, shift_for(max))));
    sum = hn::MulAdd(Exponential(above_underflow(x)).value(), log_ratio, sum);
    greatest_ratio = hn::Max(greatest_ratio, log_ratio);
    best = hn::Min(best, hn::IfThenElse(hn::Eq(z, max), place, best));
    baseline_best = hn::Min(baseline_best, hn::IfThenElse(hn::Eq(b, max_of_baseline), place, baseline_best));
  }

  // Times a greater ratio, even a probability that underflows f32 can matter.
  HWY_INLINE Floats checked_sum() const {
    return hn::IfThenElse(hn::Lt(greatest_ratio, splat(1e20F)), sum, splat(NAN));
  }

  Floats max;
  Floats max_of_baseline;
  Floats sum;
  Floats greatest_ratio;
  Floats best;
  Floats baseline_best;
};

HWY_INLINE std::uint32_t first_place(Floats places) {
  return static_cast<std::uint32_t>(hn::GetLane(hn::MinOfLanes(FloatTag(), places)));
}

Divergence compare_rows(std::span<const float> logits, std::span<const float> baseline, float max,
                        float baseline_max) {
  DivergenceLanes lanes(splat(max), splat(baseline_max));
  Floats place = hn::Iota(FloatTag(), 0);
  for (std::size_t i = 0; i < logits.size(); i += kLanes, place = hn::Add(place, splat(kLanes))) {
    lanes.add(load_up_to(logits.data(), i, logits.size(), kMinusInfinity),
              load_up_to(baseline.data(), i, logits.size(), kMinusInfinity), place);
  }
  return {sum_of_lanes(lanes.checked_sum()), first_place(lanes.best), first_place(lanes.baseline_best)};
}

void compare_columns(const MatrixView& tile, const MatrixView& baseline, const float* max,
                     const float* baseline_max, Divergence* out) {
  const FloatTag d;
  for (std::size_t column = 0; column < tile.columns; column += kLanes) {
    DivergenceLanes lanes(hn::LoadU(d, max + column), hn::LoadU(d, baseline_max + column));
    Floats place = splat(0);
    for (std::size_t row = 0; row < tile.rows; ++row, place = hn::Add(place, splat(1))) {
      lanes.add(load_floats<ElementType::f32>(d, tile.data, row * tile.row_stride + column),
                load_floats<ElementType::f32>(d, baseline.data, row * baseline.row_stride + column), place);
    }
    float sums[kLanes];
    float best[kLanes];
    float baseline_best[kLanes];
    hn::StoreU(lanes.checked_sum(), d, sums);
    hn::StoreU(lanes.best, d, best);
    hn::StoreU(lanes.baseline_best, d, baseline_best);
    for (std::size_t i = 0; i < std::min(kLanes, tile.columns - column); ++i)
      out[column + i] = {sums[i], static_cast<std::uint32_t>(best[i]),
                         static_cast<std::uint32_t>(baseline_best[i])};
  }
}

constexpr LogitKernels kKernels = {reduce_row,  reduce_columns, sum,          sum_weighted,
                                   count_above, find_above,     compare_rows, compare_columns};

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

const LogitKernels& logit_kernels(CpuLevel level) { return TESSERA_KERNEL(level, kKernels); }

double scalar_sum_log_ratio(const MatrixView& logits, const MatrixView& baseline, double max,
                            double baseline_max) {
  double sum = 0;
  for (std::size_t i = 0; i < logits.columns; ++i) {
    const double z = logits.at(0, i);
    const double x = baseline.at(0, i) - baseline_max;
    const double weight = std::exp(x);
    if (!(weight > 0)) continue;
    if (z == kMinusInfinity) return HUGE_VAL;
    sum += weight * (x - (z - max));
  }
  return sum;
}

void adjust_logits(const MatmulTile& tile, const float* bias, const ScorerOptions& options) {
  if (bias != nullptr || options.adjusts_logits())
    TESSERA_KERNEL(options.level, adjust)(tile, bias, options.logit_scale, options.softcap);
}

}  // namespace tessera
#endif
