// The escapes of JSON strings, both ways.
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

// Appends `text`, which must be UTF-8, as a string's content.
void append_json_escaped(Buffer<char>& out, std::string_view text);

inline void append_json_string(Buffer<char>& out, std::string_view text) {
  out.push_back('"');
  append_json_escaped(out, text);
  out.push_back('"');
}

}  // namespace tessera
