// GGUF's IQ1, IQ2 and IQ3 blocks, in which a code chooses four or eight values from a codebook. Each block
// has 32 runs of eight values, and four runs make a group.
#if defined(TESSERA_TENSOR_CODEBOOK_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_TENSOR_CODEBOOK_BLOCKS_INL_H
#undef TESSERA_TENSOR_CODEBOOK_BLOCKS_INL_H
#else
#define TESSERA_TENSOR_CODEBOOK_BLOCKS_INL_H
#endif

#include "tensor/codebooks.h"
#include "tensor/widening/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE::widening {

using Codebook = std::vector<std::int8_t>;

HWY_INLINE std::uint64_t entry_of(const Codebook& codebook, std::size_t code) {
  return word_at<8>(&codebook[8 * code]);
}
HWY_INLINE std::uint64_t entries_of(const Codebook& codebook, std::size_t first, std::size_t second) {
  return word_at<4>(&codebook[4 * first]) | word_at<4>(&codebook[4 * second]) << 32;
}

HWY_INLINE Floats numbers_in(std::uint64_t entry, int i) {
  const auto numbers = std::bit_cast<std::array<std::int8_t, 8>>(entry);
  return floats(load_ints<std::int8_t>(&numbers[i]));
}

HWY_INLINE void decode_signed_run(std::uint64_t entry, unsigned signs, float scale, float* out) {
  fill<8>(out, [&](int i) HWY_ATTR {
    const Floats sign_bits = hn::BitCast(FloatTag(), hn::ShiftLeft<31>(fields_from<1>(signs, i)));
    return hn::Xor(all(scale) * numbers_in(entry, i), sign_bits);
  });
}

// Where only seven signs are stored, the eighth makes the number of minuses even.
HWY_INLINE unsigned with_eighth_sign(unsigned seven) { return seven | (std::popcount(seven) & 1) << 7; }

// Scales are odd multiples of a unit.
HWY_INLINE float odd_times(float unit, int code) { return unit * static_cast<float>(2 * code + 1); }

// A group has four codes, and then a word with their signs and its scale.
inline void decode_iq2_xxs(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq2_xxs;
  const float unit = f16_at(block) / 8;
  for (Bytes group = block + 2; group != block + 66; group += 8) {
    const std::uint64_t word = word_at<4>(group + 4);
    const float scale = odd_times(unit, field_of(word, 7, 4));
    for (int run = 0; run < 4; ++run, out += 8)
      decode_signed_run(entry_of(codebook, group[run]), with_eighth_sign(field_of(word, run, 7)), scale, out);
  }
}

// A run has 9 bits of code and 7 of signs, and two runs share a scale.
inline void decode_iq2_xs(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq2_xs;
  const float unit = f16_at(block) / 8;
  Bytes codes = block + 2;
  for (int run = 0; run < 32; ++run, codes += 2, out += 8) {
    const std::uint64_t word = word_at<2>(codes);
    decode_signed_run(entry_of(codebook, word & 511), with_eighth_sign(word >> 9),
                      odd_times(unit, field_of(block[66 + run / 4], run / 2 % 2, 4)), out);
  }
}

// The codes' low bytes, the signs, the codes' two high bits, and the scales.
inline void decode_iq2_s(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq2_s;
  const float unit = f16_at(block) / 8;
  for (int run = 0; run < 32; ++run, out += 8) {
    const int code = block[2 + run] | field_of(block[66 + run / 4], run % 4, 2) << 8;
    decode_signed_run(entry_of(codebook, code), block[34 + run],
                      odd_times(unit, field_of(block[74 + run / 4], run / 2 % 2, 4)), out);
  }
}

// Two codes for each run, and then for each group a word as in IQ2_XXS.
inline void decode_iq3_xxs(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq3_xxs;
  const float unit = f16_at(block) / 4;
  Bytes codes = block + 2;
  for (Bytes group = block + 66; group != block + 98; group += 4) {
    const std::uint64_t word = word_at<4>(group);
    const float scale = odd_times(unit, field_of(word, 7, 4));
    for (int run = 0; run < 4; ++run, codes += 2, out += 8)
      decode_signed_run(entries_of(codebook, codes[0], codes[1]), with_eighth_sign(field_of(word, run, 7)),
                        scale, out);
  }
}

// The codes' low bytes, their ninth bits, the signs, and the scales.
inline void decode_iq3_s(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq3_s;
  const float unit = f16_at(block);
  const auto code = [&](int i) HWY_ATTR { return block[2 + i] | field_of(block[66 + i / 8], i % 8, 1) << 8; };
  for (int run = 0; run < 32; ++run, out += 8) {
    decode_signed_run(entries_of(codebook, code(2 * run), code(2 * run + 1)), block[74 + run],
                      odd_times(unit, field_of(block[106 + run / 8], run / 4 % 2, 4)), out);
  }
}

// IQ1's entries hold -1, 0 and 1, and are all moved up or down by an eighth.
HWY_INLINE void decode_moved_run(std::uint64_t entry, bool down, float scale, float* out) {
  static constexpr float kMoves[] = {0.125F, -0.125F};
  fill<8>(out,
          [&](int i) HWY_ATTR { return all(scale) * (numbers_in(entry, i) + all(kMoves[down ? 1 : 0])); });
}

// The codes' low bytes, and then for each group a word with their high bits, its scale and its move.
inline void decode_iq1_s(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq1;
  const float unit = f16_at(block);
  Bytes codes = block + 2;
  for (Bytes group = block + 34; group != block + 50; group += 2) {
    const std::uint64_t word = word_at<2>(group);
    const float scale = odd_times(unit, field_of(word, 4, 3));
    for (int run = 0; run < 4; ++run, ++codes, out += 8)
      decode_moved_run(entry_of(codebook, *codes | field_of(word, run, 3) << 8), word >> 15 != 0, scale, out);
  }
}

// A run has a nibble with its code's high bits and its move. Four words hold the scales, and each has a
// nibble of the unit on top.
inline void decode_iq1_m(Bytes block, float* out) {
  const Codebook& codebook = codebooks().iq1;
  const std::uint64_t words = word_at<8>(block + 48);
  int unit_bits = 0;
  for (int i = 0; i < 4; ++i) unit_bits |= field_of(words, 4 * i + 3, 4) << 4 * i;
  const float unit = f16_of(unit_bits);
  for (int run = 0; run < 32; ++run, out += 8) {
    const int nibble = field_of(block[32 + run / 2], run % 2, 4);
    const float scale = odd_times(unit, field_of(field_of(words, run / 8, 16), run / 2 % 4, 3));
    decode_moved_run(entry_of(codebook, block[run] | (nibble & 7) << 8), nibble >= 8, scale, out);
  }
}

}  // namespace tessera::HWY_NAMESPACE::widening
HWY_AFTER_NAMESPACE();

#endif
