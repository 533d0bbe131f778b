// Undoing the escapes of JSON strings.
#pragma once

#include <string_view>

#include "base/buffer.h"
#include "base/cpu.h"

namespace tessera {

// Writes the text of a string's content (what lies between its quotes) and returns the end, or null if an
// escape is malformed. A lone surrogate becomes U+FFFD. The text is no longer than the content, but kPadding
// bytes after it may be overwritten.
using UnescapeKernel = char* (*)(PaddedText content, char* out);
UnescapeKernel unescape_json_kernel(CpuLevel level);
char* unescape_json_plain(PaddedText content, char* out);

}  // namespace tessera
