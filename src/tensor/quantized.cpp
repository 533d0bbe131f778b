// Each loop has a fixed length and pointers that cannot alias, so that the compiler makes vector code of it.
// Every product before a sum is exact in f32, so a fused multiply-add gives the same bits.
#include "tensor/quantized.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace tessera {
namespace {

using Bytes = const std::uint8_t* __restrict;
using Values = float* __restrict;

constexpr std::size_t kMaxBlockValues = 256;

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

struct BlockFormat {
  BlockSize size;
  void (*decode)(Bytes block, Values out);
};

const BlockFormat& format_of(ElementType type) {
  // In the order of ElementType.
  static constexpr BlockFormat kFormats[] = {{{32, 34}, decode_q8_0},
                                             {{32, 18}, decode_q4_0},
                                             {{32, 20}, decode_q4_1_or_q5_1<false>},
                                             {{32, 22}, decode_q5_0},
                                             {{32, 24}, decode_q4_1_or_q5_1<true>},
                                             {{256, 84}, decode_q2_k},
                                             {{256, 110}, decode_q3_k},
                                             {{256, 144}, decode_q4_k_or_q5_k<false>},
                                             {{256, 176}, decode_q4_k_or_q5_k<true>},
                                             {{256, 210}, decode_q6_k},
                                             {{32, 18}, decode_iq4_nl},
                                             {{256, 136}, decode_iq4_xs}};
  return kFormats[static_cast<int>(type) - static_cast<int>(ElementType::q8_0)];
}

}  // namespace

BlockSize block_of(ElementType type) {
  return is_quantized(type) ? format_of(type).size : BlockSize{1, size_of(type)};
}

void dequantize(ElementType type, const char* blocks, std::size_t first, std::span<float> out) {
  const auto& [size, decode] = format_of(type);
  const auto* block = reinterpret_cast<const std::uint8_t*>(blocks) + first / size.values * size.bytes;
  for (std::size_t skipped = first % size.values; !out.empty(); skipped = 0, block += size.bytes) {
    const std::size_t count = std::min(size.values - skipped, out.size());
    if (count == size.values) {
      decode(block, out.data());
    } else {
      float whole[kMaxBlockValues];
      decode(block, whole);
      std::copy_n(whole + skipped, count, out.begin());
    }
    out = out.subspan(count);
  }
}

}  // namespace tessera
