// GGUF's blocks in which each value has a code of its own. Every product before a sum is exact in f32, so a
// fused multiply-add gives the same bits.
#if defined(TESSERA_TENSOR_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_TENSOR_BLOCKS_INL_H
#undef TESSERA_TENSOR_BLOCKS_INL_H
#else
#define TESSERA_TENSOR_BLOCKS_INL_H
#endif

#include "tensor/widening/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE::widening {

inline void decode_q8_0(Bytes block, float* out) {
  const Floats scale = all(f16_at(block));
  fill<32>(out, [&](int i) HWY_ATTR { return scale * floats(load_ints<std::int8_t>(block + 2 + i)); });
}

// `Count` codes: the low nibbles of half as many bytes, and then the high ones.
template <int Count, class ValueOf>
HWY_INLINE void decode_nibbles(Bytes codes, float* out, ValueOf value_of) {
  constexpr int kHalf = Count / 2;
  fill<Count>(out,
              [&](int i) HWY_ATTR { return value_of(field_of_each(codes + i % kHalf, i / kHalf, 4), i); });
}

// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps the least value, perhaps a word of fifth bits, and the nibbles.
template <int Bits, bool HasLeast>
void decode_q4_or_q5(Bytes block, float* out) {
  const Floats scale = all(f16_at(block));
  const Floats least = all(HasLeast ? f16_at(block + 2) : 0);
  const Bytes rest = block + (HasLeast ? 4 : 2);
  const std::uint64_t fifth_bits = word_at<4>(rest);
  decode_nibbles<32>(rest + (Bits == 5 ? 4 : 0), out, [&](Ints codes, int i) HWY_ATTR {
    if constexpr (Bits == 5) codes = codes | hn::ShiftLeft<4>(fields_from<1>(fifth_bits, i));
    return HasLeast ? hn::MulAdd(scale, floats(codes), least) : scale * floats(codes - ints(1 << (Bits - 1)));
  });
}

// A bit for each value, which is its sign.
inline void decode_q1_0(Bytes block, float* out) {
  const Floats scale = all(f16_at(block));
  fill<128>(out, [&](int i) HWY_ATTR {
    return scale * floats(hn::ShiftLeft<1>(fields_from<1>(block[2 + i / 8], i % 8)) - ints(1));
  });
}

inline void decode_q2_0(Bytes block, float* out) {
  const Floats scale = all(f16_at(block));
  fill<64>(out, [&](int i) HWY_ATTR {
    return scale * floats(fields_from<2>(word_at<2>(block + 2 + i / 8 * 2), i % 8) - ints(1));
  });
}

// Pairs of bits for a group of 16 among 256 values. Each 32 bytes hold 128 values.
HWY_INLINE Ints pairs_of_group(Bytes pairs, int group, int i) {
  return field_of_each(pairs + group / 8 * 32 + group % 2 * 16 + i, group / 2 % 4, 2);
}

// 16 groups of 16. A group's byte holds its scale and its offset.
inline void decode_q2_k(Bytes block, float* out) {
  float scales[16];
  float offsets[16];
  fill<16>(scales,
           [&](int i) HWY_ATTR { return all(f16_at(block + 80)) * floats(field_of_each(block + i, 0, 4)); });
  fill<16>(offsets,
           [&](int i) HWY_ATTR { return all(f16_at(block + 82)) * floats(field_of_each(block + i, 1, 4)); });
  for (int group = 0; group < 16; ++group, out += 16) {
    fill<16>(out, [&](int i) HWY_ATTR {
      return hn::MulSub(all(scales[group]), floats(pairs_of_group(block + 16, group, i)),
                        all(offsets[group]));
    });
  }
}

// As Q2_K, after a plane of third bits, and with signed scales of 6 bits in place of offsets.
inline void decode_q3_k(Bytes block, float* out) {
  const float unit = f16_at(block + 108);
  for (int group = 0; group < 16; ++group, out += 16) {
    const int low = field_of(block[96 + group % 8], group / 8, 4);
    const Floats scale = all(unit * ((low | field_of(block[104 + group % 4], group / 4, 2) << 4) - 32));
    fill<16>(out, [&](int i) HWY_ATTR {
      const Ints third_bits = field_of_each(block + group % 2 * 16 + i, group / 2, 1);
      return scale * floats((pairs_of_group(block + 32, group, i) | hn::ShiftLeft<2>(third_bits)) - ints(4));
    });
  }
}

// 8 groups of 32, each with a scale and an offset of 6 bits. Those of the last four are split over two bytes.
template <int Bits>
void decode_q4_k_or_q5_k(Bytes block, float* out) {
  const auto unpack = [&](std::ptrdiff_t which, float* numbers) HWY_ATTR {
    const std::uint64_t own = word_at<4>(block + 4 + 4 * which);
    const std::uint64_t last = (word_at<4>(block + 12) >> 4 * which & 0x0F0F0F0F) | (own >> 2 & 0x30303030);
    const auto sixes = std::bit_cast<std::array<std::uint8_t, 8>>((own & 0x3F3F3F3F) | last << 32);
    const Floats unit = all(f16_at(block + 2 * which));
    fill<8>(numbers, [&](int i) HWY_ATTR { return unit * floats(load_ints<std::uint8_t>(&sixes[i])); });
  };
  float scales[8];
  float offsets[8];
  unpack(0, scales);
  unpack(1, offsets);
  Bytes nibbles = block + (Bits == 5 ? 48 : 16);
  for (int group = 0; group < 8; group += 2, nibbles += 32, out += 64) {
    const Floats pair[2][2] = {{all(scales[group]), all(offsets[group])},
                               {all(scales[group + 1]), all(offsets[group + 1])}};
#pragma GCC unroll 4
    for (int i = 0; i < 32; i += kStep) {
      const Ints both = load_ints<std::uint8_t>(nibbles + i);
      Ints low = both & ints(15);
      Ints high = hn::ShiftRight<4>(both);
      if constexpr (Bits == 5) {
        low = low | hn::ShiftLeft<4>(field_of_each(block + 16 + i, group, 1));
        high = high | hn::ShiftLeft<4>(field_of_each(block + 16 + i, group + 1, 1));
      }
      hn::StoreU(hn::MulSub(pair[0][0], floats(low), pair[0][1]), FloatTag(), out + i);
      hn::StoreU(hn::MulSub(pair[1][0], floats(high), pair[1][1]), FloatTag(), out + 32 + i);
    }
  }
}

// 16 groups of 16, with the low nibbles first, then the high pairs of bits, then a signed scale for each.
inline void decode_q6_k(Bytes block, float* out) {
  // The codes are put together as bytes, of which a vector holds four times as many.
  const hn::CappedTag<std::uint8_t, 32> d;
  std::uint8_t codes[256];
#pragma GCC unroll 8
  for (int first = 0; first < 256; first += 32) {
    const int half = first / 128;
    const int quarter = first / 32 % 4;
    const Bytes nibbles = block + half * 64 + quarter % 2 * 32;
    const Bytes pairs = block + 128 + half * 32;
    for (std::size_t i = 0; i < 32; i += hn::Lanes(d)) {
      const auto low = hn::ShiftRightSame(hn::LoadU(d, nibbles + i), quarter / 2 * 4) & hn::Set(d, 15);
      const auto high = hn::ShiftRightSame(hn::LoadU(d, pairs + i), quarter * 2) & hn::Set(d, 3);
      hn::StoreU((low | hn::ShiftLeft<4>(high)) - hn::Set(d, 32), d, codes + first + i);
    }
  }
  float scales[16];
  const Floats unit = all(f16_at(block + 208));
  fill<16>(scales, [&](int i) HWY_ATTR { return unit * floats(load_ints<std::int8_t>(block + 192 + i)); });
  for (int first = 0; first < 256; first += 16) {
    const Floats scale = all(scales[first / 16]);
    fill<16>(out + first,
             [&](int i) HWY_ATTR { return scale * floats(load_ints<std::int8_t>(codes + first + i)); });
  }
}

// A byte is a fraction in base 3, whose first digits are the codes of values that lie 32, 16 or 4 apart.
inline void decode_tq1_0(Bytes block, float* out) {
  const float scale = f16_at(block + 52);
  Bytes fractions = block;
  for (const auto& [count, digits] : {std::array{32, 5}, std::array{16, 5}, std::array{4, 4}}) {
    for (int digit = 0, power = 1; digit < digits; ++digit, power *= 3, out += count) {
      fill(out, count, [&](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto rest = load_ints<std::uint8_t>(fractions + i, d) * hn::Set(di, power) & hn::Set(di, 255);
        return hn::Set(d, scale) * hn::ConvertTo(d, hn::ShiftRight<8>(rest + rest + rest) - hn::Set(di, 1));
      });
    }
    fractions += count;
  }
}

inline void decode_tq2_0(Bytes block, float* out) {
  const Floats scale = all(f16_at(block + 64));
  for (int group = 0; group < 16; ++group, out += 16)
    fill<16>(out, [&](int i) HWY_ATTR { return scale * floats(pairs_of_group(block, group, i) - ints(1)); });
}

template <int Count>
HWY_INLINE void decode_levels(Bytes codes, const float* levels, float scale, float* out) {
  decode_nibbles<Count>(codes, out,
                        [&](Ints own, int) HWY_ATTR { return all(scale) * level_of(levels, own); });
}

// These lie closer together near zero.
constexpr float kIq4Levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

inline void decode_iq4_nl(Bytes block, float* out) {
  decode_levels<32>(block + 2, kIq4Levels, f16_at(block), out);
}

inline void decode_iq4_xs(Bytes block, float* out) {
  const float unit = f16_at(block);
  Bytes codes = block + 8;
  for (int group = 0; group < 8; ++group, codes += 16, out += 32) {
    const int scale = field_of(word_at<4>(block + 4), group, 4) | field_of(word_at<2>(block + 2), group, 2)
                                                                      << 4;
    decode_levels<32>(codes, kIq4Levels, unit * (scale - 32), out);
  }
}

// The floats of 4 bits. ggml doubles them, and halves their scales.
constexpr float kDoubledFp4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// The scale is a power of 2.
inline void decode_mxfp4(Bytes block, float* out) {
  const std::uint32_t exponent = *block;
  const auto scale = std::bit_cast<float>(exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23);
  decode_levels<32>(block + 1, kDoubledFp4, scale, out);
}

// 4 groups of 16, whose scales are E4M3 without a sign. ggml reads its NaN as 0.
inline void decode_nvfp4(Bytes block, float* out) {
  Bytes codes = block + 4;
  for (int group = 0; group < 4; ++group, codes += 8, out += 16) {
    const float scale = block[group] == 0x7F ? 0 : f16_of((block[group] & 0x7F) << 7) * 128;
    decode_levels<16>(codes, kDoubledFp4, scale, out);
  }
}

}  // namespace tessera::HWY_NAMESPACE::widening
HWY_AFTER_NAMESPACE();

#endif
