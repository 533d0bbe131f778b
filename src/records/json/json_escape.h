// The tables of JSON's escapes, and one escape at a time, for the kernels of json_string.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tessera::json {

constexpr std::string_view kEscapeLetters = "n\"\\tr/bf";
constexpr std::string_view kEscaped = "\n\"\\\t\r/\b\f";
constexpr std::size_t kCommonEscapes = 6;
constexpr std::string_view kHexDigits = "0123456789abcdef";

// What the letter after a backslash stands for, or 0.
inline constexpr auto kLetterValues = [] {
  std::array<char, 256> values{};
  for (std::size_t i = 0; i < kEscaped.size(); ++i)
    values[static_cast<unsigned char>(kEscapeLetters[i])] = kEscaped[i];
  return values;
}();

// The common letters and their values, each at the xor of the letter's two halves. Other places hold bytes
// that do not belong there, and so match nothing.
constexpr std::array<std::uint8_t, 16> by_halves(std::string_view values) {
  std::array<std::uint8_t, 16> table{};
  for (std::size_t i = 0; i < kCommonEscapes; ++i)
    table[(kEscapeLetters[i] ^ kEscapeLetters[i] >> 4) & 15] = values[i];
  return table;
}
alignas(16) inline constexpr auto kCommonLetters = by_halves(kEscapeLetters);
alignas(16) inline constexpr auto kCommonValues = by_halves(kEscaped);

// For each set of bytes to drop out of eight, the positions of the others.
inline constexpr auto kSqueezeOrders = [] {
  std::array<std::array<std::uint8_t, 8>, 256> orders{};
  for (std::size_t dropped = 0; dropped < orders.size(); ++dropped) {
    for (std::uint8_t i = 0, kept = 0; i < 8; ++i) {
      if ((dropped >> i & 1) == 0) orders[dropped][kept++] = i;
    }
  }
  return orders;
}();

inline constexpr auto kHexValues = [] {
  std::array<std::int16_t, 256> values{};
  values.fill(-1);
  for (std::int16_t i = 0; i < 16; ++i) values[static_cast<unsigned char>(kHexDigits[i])] = i;
  for (std::int16_t i = 0; i < 6; ++i) values['A' + i] = static_cast<std::int16_t>(10 + i);
  return values;
}();

// The value of the \uXXXX at `at`; negative if there is none.
inline std::int32_t code_unit(const char* at, const char* end) {
  if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
  const auto digit = [&](int i) { return std::int32_t{kHexValues[static_cast<unsigned char>(at[i])]}; };
  return digit(2) << 12 | digit(3) << 8 | digit(4) << 4 | digit(5);
}

// Moves `in` past the escape that it points at, and `out` past its text. Returns false if it is malformed.
[[gnu::always_inline]] inline bool unescape_one(const char*& in, const char* end, char*& out) {
  if (const char value = kLetterValues[static_cast<unsigned char>(in[1])]; value != 0) [[likely]] {
    *out++ = value;
    in += 2;
    return in <= end;
  }
  std::int32_t code = code_unit(in, end);
  if (code < 0) return false;
  in += 6;
  if ((code & 0xF800) == 0xD800) {
    const std::int32_t low = code < 0xDC00 ? code_unit(in, end) : -1;
    const bool is_pair = low >= 0xDC00 && low <= 0xDFFF;
    code = is_pair ? 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)) : 0xFFFD;
    in += is_pair ? 6 : 0;
  }
  if (code >= 0x10000) *out++ = static_cast<char>(0xF0 | code >> 18);
  if (code >= 0x800) *out++ = static_cast<char>((code < 0x10000 ? 0xE0 : 0x80) | (code >> 12 & 0x3F));
  if (code >= 0x80) *out++ = static_cast<char>((code < 0x800 ? 0xC0 : 0x80) | (code >> 6 & 0x3F));
  *out++ = static_cast<char>(code < 0x80 ? code : 0x80 | (code & 0x3F));
  return true;
}

}  // namespace tessera::json
