// UTF-8, one character at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tessera::utf8 {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

// Stands for a byte that begins no valid character.
constexpr char32_t kInvalid = 0x110000;

struct Char {
  char32_t code;
  std::uint32_t size;
  constexpr bool valid() const { return code != kInvalid; }
};

constexpr bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// The character at text[at], or {kInvalid, 1}. Overlong forms and surrogates are invalid.
constexpr Char decode(std::string_view text, std::size_t at) {
  const char32_t lead = static_cast<unsigned char>(text[at]);
  if (lead < 0x80) return {lead, 1};
  const auto has_tail = [&](std::size_t i) { return at + i < text.size() && is_continuation(text[at + i]); };
  const auto tail = [&](std::size_t i) { return static_cast<char32_t>(text[at + i] & 0x3F); };
  if (lead < 0xC2 || !has_tail(1)) return {kInvalid, 1};
  if (lead < 0xE0) return {(lead & 0x1F) << 6 | tail(1), 2};
  if (!has_tail(2)) return {kInvalid, 1};
  if (lead < 0xF0) {
    const char32_t code = (lead & 0x0F) << 12 | tail(1) << 6 | tail(2);
    return code < 0x800 || (code & 0xF800) == 0xD800 ? Char{kInvalid, 1} : Char{code, 3};
  }
  if (lead > 0xF4 || !has_tail(3)) return {kInvalid, 1};
  const char32_t code = (lead & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3);
  return code < 0x10000 || code > 0x10FFFF ? Char{kInvalid, 1} : Char{code, 4};
}

// The character that ends just before text[end], or {kInvalid, 1}.
constexpr Char decode_before(std::string_view text, std::size_t end) {
  std::size_t start = end - 1;
  while (start > 0 && end - start < 4 && is_continuation(text[start])) --start;
  const Char found = decode(text.substr(0, end), start);
  return start + found.size == end ? found : Char{kInvalid, 1};
}

inline void append(std::string& out, char32_t code) {
  const int tails = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr unsigned kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeads[tails] | code >> 6 * tails);
  for (int i = tails - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

// The offset of the first invalid byte, or npos.
constexpr std::size_t find_invalid(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const Char next = decode(text, at);
    if (!next.valid()) return at;
    at += next.size;
  }
  return std::string_view::npos;
}

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace tessera::utf8
