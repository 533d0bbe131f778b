// The general categories of older Unicode versions, which some of Hugging Face's steps still use.
#pragma once

#include <string_view>
#include <utility>

#include "tokenize/unicode.h"

namespace tessera::unicode {

// StripAccents goes by this.
inline std::string_view category_in_unicode_9(char32_t code) {
  switch (code) {
    case 0x166D:
    case 0x111C9:
      return "Po";
    case 0x1734:
    case 0x1171E:
      return "Mn";
    case 0x1CF2:
    case 0x1CF3:
    case 0xA9BD:
      return "Mc";
    default:
      return properties(code).in_unicode_9 ? properties(code).category() : "Cn";
  }
}

// BERT's steps go by this. It is right for the marks, the punctuation and the controls.
inline std::string_view category_in_unicode_8(char32_t code) {
  static constexpr std::pair<char32_t, char32_t> kChangedBy9[] = {
      {0x8D4, 0x8E2},     {0x1885, 0x1886},   {0x1DFB, 0x1DFB},   {0x2E43, 0x2E44},
      {0xA8C5, 0xA8C5},   {0x1123E, 0x1123E}, {0x11400, 0x1147F}, {0x11660, 0x1166C},
      {0x11C00, 0x11CBF}, {0x1E000, 0x1E02F}, {0x1E900, 0x1E95F}};
  for (const auto& [first, last] : kChangedBy9) {
    if (code < first) break;
    if (code <= last) return "Cn";
  }
  return category_in_unicode_9(code);
}

}  // namespace tessera::unicode
