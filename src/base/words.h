// Short lists of names, written as one text with a space between each two.
#pragma once

#include <cstddef>
#include <string_view>

namespace tessera {

constexpr bool has_word(std::string_view words, std::string_view word) {
  for (std::size_t start = 0; start < words.size();) {
    const std::string_view next = words.substr(start, words.find(' ', start) - start);
    if (next == word) return true;
    start += next.size() + 1;
  }
  return false;
}

}  // namespace tessera
