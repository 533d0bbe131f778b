#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace tessera::app {

// `text`, with each of some characters spelled another way.
inline std::string respelled(std::string_view text,
                             std::initializer_list<std::pair<char, std::string_view>> spellings) {
  std::string result;
  for (const char& letter : text) {
    std::string_view spelling(&letter, 1);
    for (const auto& [special, other] : spellings) {
      if (letter == special) spelling = other;
    }
    result += spelling;
  }
  return result;
}

}  // namespace tessera::app
