#include "score/kernels.h"

#include <algorithm>
#include <cmath>

#include "base/simd.h"
#include "score/partials.h"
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

// Lanes among which is the greatest of `count` logits, a multiple of kChains vectors.
template <ElementType Type>
HWY_INLINE Floats greatest_of(const char* logits, std::size_t count) {
  Floats maxima[kChains];
  for (Floats& max : maxima) max = splat(kMinusInfinity);
  for (std::size_t i = 0; i < count; i += kChains * kLanes) {
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kChains; ++c) maxima[c] = hn::Max(maxima[c], load_chain<Type>(logits, i, c));
  }
  return hn::Max(hn::Max(maxima[0], maxima[1]), hn::Max(maxima[2], maxima[3]));
}

#if HWY_TARGET != HWY_SCALAR
// Without widening. As integers, the greatest is the signed maximum, or if all are negative the signed
// minimum.
template <>
HWY_INLINE Floats greatest_of<ElementType::bf16>(const char* logits, std::size_t count) {
  if (count == 0) return splat(kMinusInfinity);
  const hn::Repartition<std::int16_t, FloatTag> d;
  const auto* bits = reinterpret_cast<const std::int16_t*>(logits);
  auto most = hn::LoadU(d, bits);
  auto least = most;
  for (std::size_t i = 0; i < count; i += kChains * kLanes) {
    const auto first = hn::LoadU(d, bits + i);
    const auto second = hn::LoadU(d, bits + i + 2 * kLanes);
    most = hn::Max(most, hn::Max(first, second));
    least = hn::Min(least, hn::Min(first, second));
  }
  std::int16_t greatest[2 * kLanes];
  hn::StoreU(hn::IfThenElse(hn::Lt(most, hn::Zero(d)), least, most), d, greatest);
  const auto* pairs = reinterpret_cast<const char*>(greatest);
  return hn::Max(load_chain<ElementType::bf16>(pairs, 0, 0), load_chain<ElementType::bf16>(pairs, 0, 1));
}
#endif

template <ElementType Type>
MaxAndSum reduce_row_of(const char* logits, std::size_t count, const char* next) {
  constexpr std::size_t kStep = kChains * kLanes;
  constexpr std::size_t kStepBytes = kStep * size_of(Type);
  const FloatTag d;
  const std::size_t whole = count / kStep * kStep;

  Floats max = greatest_of<Type>(logits, whole);
  for (std::size_t i = whole; i < count; i += kLanes)
    max = hn::Max(max, load_up_to<Type>(logits, i, count, kMinusInfinity));
  max = hn::MaxOfLanes(d, max);

  // This pass reads from L1 and is all arithmetic, so it is when memory can deliver the next tile.
  const Floats shift = shift_for(max);
  Floats sums[2] = {hn::Zero(d), hn::Zero(d)};  // more would not fit AVX2's registers beside the constants
  for (std::size_t i = 0; i < whole; i += kStep) {
#pragma GCC unroll 4
    for (std::size_t line = 0; line < kStepBytes; line += 64)
      __builtin_prefetch(next + i * size_of(Type) + line);
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kChains; ++c)
      sums[c % 2] = add_exp(sums[c % 2], hn::Sub(load_chain<Type>(logits, i, c), shift));
  }
  Floats sum = hn::Add(sums[0], sums[1]);
  for (std::size_t i = whole; i < count; i += kLanes) {
    sum = add_exp(sum, hn::Sub(load_up_to<Type>(logits, i, count, kMinusInfinity), shift));
  }
  return {hn::GetLane(max), sum_of_lanes(sum)};
}

MaxAndSum reduce_row(const char* logits, ElementType type, std::size_t count, const char* next) {
  if (type == ElementType::bf16) return reduce_row_of<ElementType::bf16>(logits, count, next);
  if (type == ElementType::f16) return reduce_row_of<ElementType::f16>(logits, count, next);
  return reduce_row_of<ElementType::f32>(logits, count, next);
}

void reduce_columns(const ProductTile& tile, float* max, float* sum_exp) {
  const FloatTag d;
  for (std::size_t column = 0; column < tile.columns; column += kLanes) {
    const float* logits = tile.data + column;
    Floats greatest = splat(kMinusInfinity);
    for (std::size_t row = 0; row < tile.rows; ++row)
      greatest = hn::Max(greatest, hn::LoadU(d, logits + row * tile.stride));
    const Floats shift = shift_for(greatest);
    Floats sum = hn::Zero(d);
    for (std::size_t row = 0; row < tile.rows; ++row)
      sum = add_exp(sum, hn::Sub(hn::LoadU(d, logits + row * tile.stride), shift));
    hn::StoreU(greatest, d, max + column);
    hn::StoreU(sum, d, sum_exp + column);
  }
}

void adjust(const ProductTile& tile, const float* bias, float scale, float softcap) {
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

std::size_t count_above(std::span<const float> logits, float bar) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < logits.size(); i += kLanes) {
    count += hn::CountTrue(FloatTag(), hn::Gt(load_up_to(logits.data(), i, logits.size(), bar), splat(bar)));
  }
  return count;
}

std::size_t find_above(std::span<const float> logits, float bar) {
  for (std::size_t i = 0; i < logits.size(); i += kLanes) {
    const auto lane =
        hn::FindFirstTrue(FloatTag(), hn::Gt(load_up_to(logits.data(), i, logits.size(), bar), splat(bar)));
    if (lane >= 0) return i + lane;
  }
  return logits.size();
}

void raise_peaks(std::span<float> peaks, const float* values) {
  const FloatTag d;
  std::size_t i = 0;
  for (; i + kLanes <= peaks.size(); i += kLanes) {
    hn::StoreU(hn::Max(hn::LoadU(d, &peaks[i]), hn::Abs(hn::LoadU(d, values + i))), d, &peaks[i]);
  }
  for (; i < peaks.size(); ++i) peaks[i] = std::max(peaks[i], std::abs(values[i]));
}

constexpr LogitKernels kKernels = {reduce_row,   reduce_columns, adjust,     sum,
                                   sum_weighted, count_above,    find_above, raise_peaks};

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

const LogitKernels& logit_kernels(CpuLevel level) { return TESSERA_KERNEL(level, kKernels); }

}  // namespace tessera
#endif
