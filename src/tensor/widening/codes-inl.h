// Numbers without a scale of their own: the codes of safetensors' schemes, and their scales and zero points.
#if defined(TESSERA_TENSOR_CODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_TENSOR_CODES_INL_H
#undef TESSERA_TENSOR_CODES_INL_H
#else
#define TESSERA_TENSOR_CODES_INL_H
#endif

#include "tensor/matrix_view.h"
#include "tensor/widening/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE::widening {

// A float with a sign, that many bits of fraction, and the rest of exponent. Only E4M3 has no infinity.
template <class Stored, int Fraction, class D>
HWY_INLINE hn::Vec<D> load_small_floats(D d, const char* numbers) {
  constexpr int kSign = 8 * sizeof(Stored) - 1;
  constexpr int kBias = (1 << (kSign - Fraction - 1)) - 1;
  constexpr int kMagnitude = (1 << kSign) - 1;
  constexpr int kNotFinite = Fraction == 3 ? kMagnitude : kMagnitude >> Fraction << Fraction;
  const hn::RebindToSigned<D> di;
  const auto bits = load_ints<Stored>(numbers, d);
  const auto magnitude = bits & hn::Set(di, kMagnitude);
  const auto tiny = hn::ConvertTo(d, magnitude) * hn::Set(d, 1.0F / (1 << (kBias + Fraction - 1)));
  auto wide = hn::ShiftLeft<23 - Fraction>(magnitude) + hn::Set(di, (127 - kBias) << 23);
  wide = hn::IfThenElse(magnitude < hn::Set(di, 1 << Fraction), hn::BitCast(di, tiny), wide);
  wide = hn::IfThenElse(magnitude < hn::Set(di, kNotFinite), wide, wide | hn::Set(di, 0x7F800000));
  return hn::BitCast(d, wide | hn::ShiftLeft<31>(hn::ShiftRight<kSign>(bits)));
}

template <ElementType Type, class D>
HWY_INLINE hn::Vec<D> load_numbers(D d, const char* numbers) {
  using enum ElementType;
  if constexpr (Type == f32) {
    // Highway's load of a single float wants it aligned, and that of an integer does not.
    return hn::BitCast(d, load_ints<std::int32_t>(numbers, d));
  } else if constexpr (Type == bf16) {
    return hn::BitCast(d, hn::ShiftLeft<16>(load_ints<std::uint16_t>(numbers, d)));
  } else if constexpr (Type == f16) {
    return load_small_floats<std::uint16_t, 10>(d, numbers);
  } else if constexpr (Type == f8_e4m3 || Type == f8_e5m2) {
    return load_small_floats < std::uint8_t, Type == f8_e4m3 ? 3 : 2 > (d, numbers);
  } else if constexpr (Type == f8_e8m0) {  // the least of these powers of 2 is subnormal
    const auto bits = hn::ShiftLeft<23>(load_ints<std::uint8_t>(numbers, d));
    return hn::BitCast(d, hn::Max(bits, hn::Set(hn::RebindToSigned<D>(), 1 << 22)));
  } else {
    static_assert(Type == signed8 || Type == packed8);
    return hn::ConvertTo(
        d, load_ints<std::conditional_t<Type == signed8, std::int8_t, std::uint8_t>>(numbers, d));
  }
}

// For the types whose numbers each have `Size` bytes.
template <ElementType Type, std::size_t Size>
void widen_numbers(const MatrixView& tile, float* out, std::size_t out_stride) {
  for (std::size_t row = 0; row < tile.rows; ++row) {
    const char* numbers = tile.data + (tile.origin + row * tile.row_stride) * Size;
    fill(out + row * out_stride, tile.columns,
         [&](auto d, std::size_t i) HWY_ATTR { return load_numbers<Type>(d, numbers + i * Size); });
  }
}

// Eight codes, the first in the lowest bits.
template <int Bits>
HWY_INLINE void decode_packed(Bytes block, float* out) {
  const std::uint64_t word = word_at<Bits>(block);
  fill<8>(out, [&](int i) HWY_ATTR { return floats(fields_from<Bits>(word, i)); });
}

HWY_INLINE void decode_fp4(Bytes block, float* out) {
  static constexpr float kLevels[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  const std::uint64_t word = word_at<4>(block);
  fill<8>(out, [&](int i) HWY_ATTR { return level_of(kLevels, fields_from<4>(word, i)); });
}

// Eight nibbles, which begin at these bits of their word.
template <int... Shifts>
HWY_INLINE void decode_shuffled(Bytes block, float* out) {
  static constexpr std::int32_t kShifts[] = {Shifts...};
  const Ints word = ints(static_cast<int>(word_at<4>(block)));
  fill<8>(out, [&](int i) HWY_ATTR { return floats(word >> hn::LoadU(IntTag(), kShifts + i) & ints(15)); });
}

// Each column is packed into words of 32 bits, and a row of the stored matrix has a word of each column.
inline void widen_packed_down(const MatrixView& tile, float* out, std::size_t out_stride) {
  const std::size_t bits = block_of(tile.type).bytes;
  const std::size_t first_row = tile.origin / tile.row_stride;
  const char* top = tile.data + 4 * (tile.origin % tile.row_stride);
  for (std::size_t row = 0; row < tile.rows; ++row) {
    const std::size_t start = (first_row + row) * bits;
    const auto shift = static_cast<int>(start % 32);
    const char* words = top + start / 32 * 4 * tile.row_stride;
    fill(out + row * out_stride, tile.columns, [&](auto d, std::size_t i) HWY_ATTR {
      const hn::RebindToUnsigned<decltype(d)> du;
      const auto* first = reinterpret_cast<const std::uint32_t*>(words) + i;
      auto codes = hn::ShiftRightSame(hn::LoadU(du, first), shift);
      if (shift + bits > 32)
        codes = codes | hn::ShiftLeftSame(hn::LoadU(du, first + tile.row_stride), 32 - shift);
      return hn::ConvertTo(
          d, hn::BitCast(hn::RebindToSigned<decltype(d)>(), codes & hn::Set(du, (1U << bits) - 1)));
    });
  }
}

}  // namespace tessera::HWY_NAMESPACE::widening
HWY_AFTER_NAMESPACE();

#endif
