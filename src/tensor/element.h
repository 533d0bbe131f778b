// The types of number that arrays hold, and plain conversions of one number at a time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tessera {

// Each has a row in stored_types.cpp.
// clang-format off
enum class ElementType : std::uint8_t {
  f32, f16, bf16, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean,
  // GGUF's blocks, which hold their own scales.
  q8_0, q4_0, q4_1, q5_0, q5_1, q1_0, q2_0, q2_k, q3_k, q4_k, q5_k, q6_k,
  iq1_s, iq1_m, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s, iq4_nl, iq4_xs, tq1_0, tq2_0, mxfp4, nvfp4,
  // Codes, which a Scaling turns into weights.
  f8_e4m3, f8_e5m2, f8_e8m0, signed8, fp4,
  awq4, high_first4,  // nibbles in AWQ's order, and in that of bitsandbytes
  packed1, packed2, packed3, packed4, packed5, packed6, packed7, packed8,  // unsigned, packed along the rows
  down1, down2, down3, down4, down5, down6, down7, down8                   // and down the columns, as in GPTQ
};
// clang-format on

std::string_view name_of(ElementType type);

constexpr bool is_real(ElementType type) { return type <= ElementType::f64; }
constexpr bool is_quantized(ElementType type) { return type >= ElementType::q8_0; }

// 0 for a quantized type, whose values have no bytes of their own.
constexpr std::size_t size_of(ElementType type) {
  constexpr std::uint8_t kSizes[] = {4, 2, 2, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return is_quantized(type) ? 0 : kSizes[static_cast<int>(type)];
}

inline float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
float from_f16(std::uint16_t bits);

// Rounds to the nearest, ties to even. NaN stays NaN.
inline std::uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// The element at `address`, which need not be aligned.
double read_real(const char* address, ElementType type, bool big_endian);

// The same for the other types. A u64 past the range of the result gives its greatest value.
std::int64_t read_integer(const char* address, ElementType type, bool big_endian);

}  // namespace tessera
