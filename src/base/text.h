// Small operations on text, which Python's str has and std::string_view lacks.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/utf8.h"

namespace tessera {

constexpr std::string_view trimmed(std::string_view text, std::string_view blanks = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Of ASCII's letters alone.
inline std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

// Removes the first line from `text`, and returns it without its LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.begin(),
                              std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
  return line;
}

inline constexpr auto is_python_space = [](char32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
         code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
};

// As str.lstrip and str.rstrip.
template <class Test = decltype(is_python_space)>
std::string_view strip_left(std::string_view text, Test is_dropped = is_python_space) {
  while (!text.empty()) {
    const utf8::Char first = utf8::decode(text, 0);
    if (!is_dropped(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

template <class Test = decltype(is_python_space)>
std::string_view strip_right(std::string_view text, Test is_dropped = is_python_space) {
  while (!text.empty()) {
    const utf8::Char last = utf8::decode_before(text, text.size());
    if (!is_dropped(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

}  // namespace tessera
