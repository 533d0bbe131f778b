// Checking and repairing UTF-8.
#pragma once

#include <string_view>

#include "base/buffer.h"

namespace tessera {

bool is_utf8(std::string_view text);

// Appends `text` with U+FFFD for what is invalid, as Python's errors="replace" does, and returns what it
// appended: at most three times as much.
std::string_view append_valid_utf8(Buffer<char>& out, std::string_view text);

}  // namespace tessera
