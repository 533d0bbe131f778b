// A whole text as one number.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace tessera {

// In decimal, without blanks or a plus sign. Nothing if any text is left over, or the type cannot hold it.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, number);
  return problem == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

}  // namespace tessera
