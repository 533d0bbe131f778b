// Stripping text, and repairing its UTF-8.
#pragma once

#include <string_view>

#include "base/buffer.h"

namespace tessera {

// As Python's str.lstrip and str.rstrip.
std::string_view strip_left(std::string_view text);
std::string_view strip_right(std::string_view text);

bool is_utf8(std::string_view text);

// Appends `text` with U+FFFD for what is invalid, as Python's errors="replace" does, and returns what it
// appended: at most three times as much.
std::string_view append_valid_utf8(Buffer<char>& out, std::string_view text);

}  // namespace tessera
