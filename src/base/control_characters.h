#pragma once

namespace tessera {

// Control characters, line separators and direction overrides, which act on a terminal instead of showing.
constexpr bool acts_on_display(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool direction_or_line = code == 0x061C || code == 0x200E || code == 0x200F ||
                                 (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return control || direction_or_line;
}

}  // namespace tessera
