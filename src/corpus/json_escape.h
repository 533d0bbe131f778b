// One escape of a JSON string, for the kernels of json_string.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tessera::json {

constexpr std::string_view kEscapeLetters = "n\"\\trbf/";
constexpr std::string_view kEscaped = "\n\"\\\t\r\b\f/";
constexpr std::string_view kHexDigits = "0123456789abcdef";

// What the letter after a backslash stands for, or 0.
inline constexpr auto kLetterValues = [] {
  std::array<char, 256> values{};
  for (std::size_t i = 0; i < kEscaped.size(); ++i)
    values[static_cast<unsigned char>(kEscapeLetters[i])] = kEscaped[i];
  return values;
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
