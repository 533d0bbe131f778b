// Base64, in which rank files hold their tokens and tokenizer.json its charsmap.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tessera {

// Returns false for a character that is no digit.
inline bool decode_base64(std::string_view text, std::string& bytes) {
  static constexpr auto kValues = [] {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<std::int8_t, 256> values{};
    values.fill(-1);
    for (int i = 0; i < 64; ++i) values[kDigits[i]] = static_cast<std::int8_t>(i);
    return values;
  }();
  bytes.clear();
  std::uint32_t bits = 0;
  int count = 0;
  for (const unsigned char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    if (kValues[digit] < 0) return false;
    bits = bits << 6 | kValues[digit];
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return true;
}

}  // namespace tessera
