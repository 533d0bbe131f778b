// Character properties of Unicode 16. Debian's PCRE2 and utf8proc know older versions, so we carry our own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/utf8.h"

namespace tessera::unicode {

// What split patterns tell apart. Bytes that are no character are `other`, like punctuation.
enum class Class : std::uint8_t { upper, lower, caseless, mark, number, whitespace, other };

constexpr bool is_letter(Class kind) { return kind <= Class::caseless; }

// The general categories, two letters each.
constexpr std::string_view kCategories = "LuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZpCcCfCsCoCn";

struct Properties {
  Class kind;
  std::uint8_t category_index : 5;
  bool in_unicode_9 : 1;
  // Normalizing may change the character, move it, or join it to the one before.
  bool unstable_in_nfc : 1;
  bool unstable_in_nfkc : 1;

  std::string_view category() const { return kCategories.substr(2 * category_index, 2); }
  bool operator==(const Properties&) const = default;
};

// Pages of 256 characters, of which equal ones are stored once. The last page is for utf8::kInvalid.
struct Table {
  using Page = std::array<Properties, 256>;
  std::array<std::uint8_t, utf8::kInvalid / 256 + 1> page_of;
  std::array<Page, 192> pages;
};

// Made from data/unicode at build time.
extern "C" [[gnu::visibility("hidden")]] const Table tessera_unicode_table_begin;

inline Properties properties(char32_t code) {
  const Table& table = tessera_unicode_table_begin;
  return table.pages[table.page_of[code >> 8]][code & 0xFF];
}

inline Class class_of(char32_t code) { return properties(code).kind; }

// Hugging Face's Digits step asks Rust's standard library, which knows these numbers of Unicode 17 too.
inline Class class_for_digits_step(char32_t code) {
  const bool is_newer = (code >= 0x11DE0 && code <= 0x11DE9) || (code >= 0x16FF4 && code <= 0x16FF6);
  return is_newer ? Class::number : class_of(code);
}
constexpr std::string_view kDigitsStepRegex = R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])";

// The categories that start with C (controls, formats, private use and unassigned), less their whitespace.
inline bool is_control(char32_t code) {
  constexpr std::size_t kFirst = kCategories.find("Cc") / 2;
  const Properties found = properties(code);
  return found.category_index >= kFirst && found.kind == Class::other && code != utf8::kInvalid;
}

// The script Han.
inline bool is_han(char32_t code) {
  static constexpr char32_t kRanges[][2] = {{0x2E80, 0x2FD5},   {0x3005, 0x3005},  {0x3007, 0x3007},
                                            {0x3021, 0x3029},   {0x3038, 0x303B},  {0x3400, 0x4DBF},
                                            {0x4E00, 0x9FFF},   {0xF900, 0xFAD9},  {0x16FE2, 0x16FE3},
                                            {0x16FF0, 0x16FF1}, {0x20000, 0x323AF}};
  for (const auto& [first, last] : kRanges) {
    if (code <= last) return code >= first && !is_control(code);
  }
  return false;
}

}  // namespace tessera::unicode
