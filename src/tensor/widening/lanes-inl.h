// What the stored types' kernels are written in. This folder is compiled for each CpuLevel. On x86 the
// portable level has vectors of one lane, so it is the scalar reference of the others.
#if defined(TESSERA_TENSOR_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_TENSOR_LANES_INL_H
#undef TESSERA_TENSOR_LANES_INL_H
#else
#define TESSERA_TENSOR_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "tensor/element.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE::widening {

namespace hn = hwy::HWY_NAMESPACE;

// Eight values are the most that share a scale or a byte of signs in every type.
using FloatTag = hn::CappedTag<float, 8>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
using Bytes = const std::uint8_t*;
constexpr int kStep = hn::MaxLanes(FloatTag());

HWY_INLINE Floats all(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Ints ints(int value) { return hn::Set(IntTag(), value); }
HWY_INLINE Floats floats(Ints values) { return hn::ConvertTo(FloatTag(), values); }

// The integer in `Size` bytes. A copy of an odd size would go through memory, and stall.
template <unsigned Size>
HWY_INLINE std::uint64_t word_at(const void* bytes) {
  constexpr unsigned kFirst = std::bit_floor(Size);
  hwy::UnsignedFromSize<kFirst> first = 0;
  std::memcpy(&first, bytes, kFirst);
  if constexpr (kFirst == Size) {
    return first;
  } else {
    return first | word_at<Size - kFirst>(static_cast<Bytes>(bytes) + kFirst) << 8 * kFirst;
  }
}

// One field of a word, counted in fields from its low end.
HWY_INLINE int field_of(std::uint64_t word, int place, int width) {
  return static_cast<int>(word >> place * width & ((1U << width) - 1));
}

HWY_INLINE float f16_of(std::uint64_t bits) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return _cvtsh_ss(static_cast<std::uint16_t>(bits));
#else
  return from_f16(static_cast<std::uint16_t>(bits));
#endif
}
HWY_INLINE float f16_at(Bytes bytes) { return f16_of(word_at<2>(bytes)); }

// A number of the type `Stored` for each lane. They need not be aligned.
template <class Stored, class D = FloatTag>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> load_ints(const void* numbers, D /*d*/ = {}) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, D>(), static_cast<const Stored*>(numbers));
  if constexpr (sizeof(Stored) == 4) {
    return stored;
  } else {
    return hn::PromoteTo(hn::RebindToSigned<D>(), stored);
  }
}

// The same field of a byte for each lane.
HWY_INLINE Ints field_of_each(Bytes bytes, int place, int width) {
  return hn::ShiftRightSame(load_ints<std::uint8_t>(bytes), place * width) & ints((1 << width) - 1);
}

// The fields of a word from `first` on, one for each lane.
template <int Width>
HWY_INLINE Ints fields_from(std::uint64_t word, int first) {
  constexpr int kInLane = Width <= 4 ? 8 : 4;
  static constexpr auto kShifts = [] {
    std::array<std::int32_t, 8> shifts{};
    for (int i = 0; i < 8; ++i) shifts[i] = i % kInLane * Width;
    return shifts;
  }();
  word >>= first * Width;
  Ints words = ints(static_cast<int>(word));
  if constexpr (kStep > kInLane)
    words = hn::IfThenElse(hn::FirstN(IntTag(), kInLane), words, ints(static_cast<int>(word >> 4 * Width)));
  return words >> hn::LoadU(IntTag(), kShifts.data()) & ints((1 << Width) - 1);
}

// levels[code], of 16 levels.
template <class D = FloatTag>
HWY_INLINE hn::Vec<D> level_of(const float* levels, hn::Vec<hn::RebindToSigned<D>> codes, D d = {}) {
  if constexpr (hn::MaxLanes(D()) == 8) {  // two shuffles are much quicker than a gather
    const auto lanes = hn::IndicesFromVec(d, codes & ints(7));
    return hn::IfThenElse(hn::RebindMask(d, codes > ints(7)),
                          hn::TableLookupLanes(hn::LoadU(d, levels + 8), lanes),
                          hn::TableLookupLanes(hn::LoadU(d, levels), lanes));
  } else {
    return hn::GatherIndex(d, levels, codes);
  }
}

// out[i] = values(i), a vector at a time.
template <int Count, class Values>
HWY_INLINE void fill(float* out, Values values) {
#pragma GCC unroll 4
  for (int i = 0; i < Count; i += kStep) hn::StoreU(values(i), FloatTag(), out + i);
}

// The same for any count. `values` also takes the tag of the vector that it should give.
template <class Values>
HWY_INLINE void fill(float* out, std::size_t count, Values values) {
  const hn::CappedTag<float, 1> one;
  std::size_t i = 0;
  for (; i + kStep <= count; i += kStep) hn::StoreU(values(FloatTag(), i), FloatTag(), out + i);
  for (; i < count; ++i) hn::StoreU(values(one, i), one, out + i);
}

}  // namespace tessera::HWY_NAMESPACE::widening
HWY_AFTER_NAMESPACE();

#endif
