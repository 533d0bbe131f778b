// Finding what ends a document, from anywhere in a text. A delimiter such as "\n\n" can overlap itself, and
// then only some of its occurrences count: those that a search from the text's start would find.
#pragma once

#include <cstddef>
#include <string_view>

namespace tessera {

// The first occurrence at or after `from`, or npos.
std::size_t find_delimiter(std::string_view text, std::string_view delimiter, std::size_t from);

// The first at or after `from` that no earlier one overlaps, and that therefore counts; or npos.
std::size_t find_certain_delimiter(std::string_view text, std::string_view delimiter, std::size_t from);

// The end of the last that counts, or 0. None ends within the first `searched` bytes.
std::size_t end_of_last_delimiter(std::string_view text, std::string_view delimiter, std::size_t searched);

}  // namespace tessera
