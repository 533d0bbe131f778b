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

}  // namespace tessera::unicode
