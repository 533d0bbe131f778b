// Each loop has a fixed length and pointers that cannot alias, so that the compiler makes vector code of it.
// Every product before a sum is exact in f32, so a fused multiply-add gives the same bits.
#include "tensor/stored_types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "tensor/tensor.h"

namespace tessera {
namespace {

using Bytes = const std::uint8_t* __restrict;
using Values = float* __restrict;

float f16_at(Bytes bytes) { return from_f16(bytes[0] | bytes[1] << 8); }

// The two bits of `byte` at `place`, from 0 to 3.
int two_bits(int byte, int place) { return byte >> 2 * place & 3; }

// The low nibbles of `Count` bytes, or with `high` the high ones.
template <int Count>
std::array<std::uint8_t, Count> nibbles(Bytes bytes, bool high) {
  std::array<std::uint8_t, Count> codes;
  for (int i = 0; i < Count; ++i) codes[i] = bytes[i] >> (high ? 4 : 0) & 15;
  return codes;
}

// The 32 codes of Q4_0, Q4_1, Q5_0 and Q5_1, each given to `value_of`. `fifth_bits` is null for the first
// two.
template <class ValueOf>
void decode_32(Bytes low_bits, Bytes fifth_bits, Values out, ValueOf value_of) {
  for (int half = 0; half < 2; ++half) {
    std::array codes = nibbles<16>(low_bits, half == 1);
    if (fifth_bits != nullptr) {
      const auto bits = static_cast<std::uint16_t>(fifth_bits[2 * half] | fifth_bits[2 * half + 1] << 8);
      static constexpr std::uint16_t kMasks[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
      for (int i = 0; i < 16; ++i) codes[i] |= (bits & kMasks[i]) != 0 ? 16 : 0;
    }
    for (int i = 0; i < 16; ++i) out[16 * half + i] = value_of(codes[i]);
  }
}

void decode_q8_0(Bytes block, Values out) {
  const float scale = f16_at(block);
  for (int i = 0; i < 32; ++i) out[i] = scale * static_cast<std::int8_t>(block[2 + i]);
}

void decode_q4_0(Bytes block, Values out) {
  decode_32(block + 2, nullptr, out, [scale = f16_at(block)](int code) { return scale * (code - 8); });
}

void decode_q5_0(Bytes block, Values out) {
  decode_32(block + 6, block + 2, out, [scale = f16_at(block)](int code) { return scale * (code - 16); });
}

template <bool FiveBits>
void decode_q4_1_or_q5_1(Bytes block, Values out) {
  decode_32(block + (FiveBits ? 8 : 4), FiveBits ? block + 4 : nullptr, out,
            [scale = f16_at(block), least = f16_at(block + 2)](int code) { return scale * code + least; });
}

// 16 groups of 16. A group's byte holds its scale and its offset, and the codes are 4 to a byte.
void decode_q2_k(Bytes block, Values out) {
  const float scale_unit = f16_at(block + 80);
  const float offset_unit = f16_at(block + 82);
  for (int group = 0; group < 16; ++group, out += 16) {
    const float scale = scale_unit * (block[group] & 15);
    const float offset = offset_unit * (block[group] >> 4);
    const int codes = 16 + group / 8 * 32 + group % 2 * 16;
    for (int i = 0; i < 16; ++i) out[i] = scale * two_bits(block[codes + i], group / 2 % 4) - offset;
  }
}

// As Q2_K, after a plane of third bits, and with signed scales of 6 bits in place of offsets.
void decode_q3_k(Bytes block, Values out) {
  const float unit = f16_at(block + 108);
  for (int group = 0; group < 16; ++group, out += 16) {
    const int low = block[96 + group % 8] >> group / 8 * 4 & 15;
    const float scale = unit * ((low | two_bits(block[104 + group % 4], group / 4) << 4) - 32);
    const int codes = 32 + group / 8 * 32 + group % 2 * 16;
    for (int i = 0; i < 16; ++i) {
      const int third_bit = block[group % 2 * 16 + i] >> group / 2 & 1;
      out[i] = scale * ((two_bits(block[codes + i], group / 2 % 4) | third_bit << 2) - 4);
    }
  }
}

// 8 groups of 32, each with a scale and an offset of 6 bits. Those of the last four are split over two bytes.
template <bool FiveBits>
void decode_q4_k_or_q5_k(Bytes block, Values out) {
  const float scale_unit = f16_at(block);
  const float offset_unit = f16_at(block + 2);
  for (int group = 0; group < 8; ++group, out += 32) {
    const auto six_bits = [&](int which) {
      const int byte = block[4 + 4 * which + group % 4];
      return group < 4 ? byte & 63 : (block[8 + group] >> 4 * which & 15) | byte >> 6 << 4;
    };
    const float scale = scale_unit * six_bits(0);
    const float offset = offset_unit * six_bits(1);
    std::array codes = nibbles<32>(block + (FiveBits ? 48 : 16) + group / 2 * 32, group % 2 == 1);
    if constexpr (FiveBits) {
      for (int i = 0; i < 32; ++i) codes[i] |= (block[16 + i] >> group & 1) << 4;
    }
    for (int i = 0; i < 32; ++i) out[i] = scale * codes[i] - offset;
  }
}

// 16 groups of 16, with the low nibbles first, then the high pairs of bits, then a signed scale for each.
void decode_q6_k(Bytes block, Values out) {
  const float unit = f16_at(block + 208);
  for (int group = 0; group < 16; ++group, out += 16) {
    const float scale = unit * static_cast<std::int8_t>(block[192 + group]);
    const std::array low = nibbles<16>(block + group / 8 * 64 + group % 4 * 16, group % 8 >= 4);
    const int high = 128 + group / 8 * 32 + group % 2 * 16;
    for (int i = 0; i < 16; ++i)
      out[i] = scale * ((low[i] | two_bits(block[high + i], group / 2 % 4) << 4) - 32);
  }
}

// A code of IQ4 chooses among levels that lie closer together near zero.
void decode_levels(Bytes codes, float scale, Values out) {
  static constexpr float kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
  decode_32(codes, nullptr, out, [scale](int code) { return scale * kLevels[code]; });
}

void decode_iq4_nl(Bytes block, Values out) { decode_levels(block + 2, f16_at(block), out); }

void decode_iq4_xs(Bytes block, Values out) {
  const float unit = f16_at(block);
  for (int group = 0; group < 8; ++group) {
    const int low = block[4 + group / 2] >> group % 2 * 4 & 15;
    const int scale = (low | two_bits(block[2 + group / 4], group % 4) << 4) - 32;
    decode_levels(block + 8 + 16 * group, unit * scale, out + 32 * group);
  }
}

// A code of MXFP4 is a float of 4 bits, and a scale is a power of 2. The levels are doubled, as in ggml.
constexpr float kFp4Levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

float half_of_e8m0(std::uint32_t exponent) {
  return std::bit_cast<float>(exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23);
}

void decode_mxfp4(Bytes block, Values out) {
  decode_32(block + 1, nullptr, out,
            [scale = half_of_e8m0(*block)](int code) { return scale * kFp4Levels[code]; });
}

// Neighbours share a byte.
void decode_mxfp4_split(Bytes block, std::uint8_t exponent, Values out) {
  const float scale = half_of_e8m0(exponent);
  for (int i = 0; i < 16; ++i) {
    out[2 * i] = scale * kFp4Levels[block[i] & 15];
    out[2 * i + 1] = scale * kFp4Levels[block[i] >> 4];
  }
}

// Decode takes a block, then its scale if that is stored apart, and then where its values go.
template <std::size_t Count, std::size_t Size, auto Decode>
void widen_blocks(Blocks blocks, std::size_t first, std::span<float> out) {
  const auto decode = [&](std::size_t index, Values values) {
    const auto* block = reinterpret_cast<const std::uint8_t*>(blocks.data) + index * Size;
    if constexpr (requires { Decode(block, values); }) {
      Decode(block, values);
    } else {
      Decode(block, blocks.scales->data[index], values);
    }
  };
  for (std::size_t index = first / Count, skipped = first % Count; !out.empty(); ++index, skipped = 0) {
    const std::size_t count = std::min(Count - skipped, out.size());
    float whole[Count];
    decode(index, count == Count ? out.data() : whole);
    if (count != Count) std::copy_n(whole + skipped, count, out.begin());
    out = out.subspan(count);
  }
}

constexpr StoredType plain(ElementType type, std::string_view name,
                           std::optional<std::uint32_t> gguf_code = {}) {
  return {type, name, gguf_code, {1, size_of(type)}};
}

template <std::size_t Count, std::size_t Size, auto Decode>
constexpr StoredType quantized(ElementType type, std::string_view name,
                               std::optional<std::uint32_t> gguf_code = {}) {
  return {type, name, gguf_code, {Count, Size}, widen_blocks<Count, Size, Decode>};
}

}  // namespace

std::span<const StoredType> stored_types() {
  using enum ElementType;
  static constexpr StoredType kTypes[] = {
      plain(f32, "f32", 0),
      plain(f16, "f16", 1),
      plain(bf16, "bf16", 30),
      plain(f64, "f64"),
      plain(i8, "i8"),
      plain(i16, "i16"),
      plain(i32, "i32"),
      plain(i64, "i64"),
      plain(u8, "u8"),
      plain(u16, "u16"),
      plain(u32, "u32"),
      plain(u64, "u64"),
      plain(boolean, "bool"),
      quantized<32, 34, decode_q8_0>(q8_0, "Q8_0", 8),
      quantized<32, 18, decode_q4_0>(q4_0, "Q4_0", 2),
      quantized<32, 20, decode_q4_1_or_q5_1<false>>(q4_1, "Q4_1", 3),
      quantized<32, 22, decode_q5_0>(q5_0, "Q5_0", 6),
      quantized<32, 24, decode_q4_1_or_q5_1<true>>(q5_1, "Q5_1", 7),
      quantized<256, 84, decode_q2_k>(q2_k, "Q2_K", 10),
      quantized<256, 110, decode_q3_k>(q3_k, "Q3_K", 11),
      quantized<256, 144, decode_q4_k_or_q5_k<false>>(q4_k, "Q4_K", 12),
      quantized<256, 176, decode_q4_k_or_q5_k<true>>(q5_k, "Q5_K", 13),
      quantized<256, 210, decode_q6_k>(q6_k, "Q6_K", 14),
      quantized<32, 18, decode_iq4_nl>(iq4_nl, "IQ4_NL", 20),
      quantized<256, 136, decode_iq4_xs>(iq4_xs, "IQ4_XS", 23),
      quantized<32, 17, decode_mxfp4>(mxfp4, "MXFP4", 39),
      quantized<32, 16, decode_mxfp4_split>(mxfp4_split, "MXFP4 split"),
  };
  static_assert(std::ranges::all_of(
      kTypes, [](const StoredType& row) { return &row == kTypes + static_cast<int>(row.type); }));
  return kTypes;
}

std::string_view name_of(ElementType type) { return stored_type(type).name; }

}  // namespace tessera
