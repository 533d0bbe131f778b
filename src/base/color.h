// Whether an output is coloured.
#pragma once

#include <cstdint>

namespace tessera {

enum class ColorChoice : std::uint8_t { never, on_terminal, always };

constexpr bool uses_color(ColorChoice choice, bool is_terminal) {
  return choice == ColorChoice::always || (choice == ColorChoice::on_terminal && is_terminal);
}

}  // namespace tessera
