// The limit on JSON that is parsed into a tree, where each [ takes about 80 bytes and copying recurses.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/error.h"

namespace tessera {

// That of serde_json, with which Hugging Face's libraries read the same files.
constexpr std::ptrdiff_t kMaxJsonFileDepth = 128;

// Leaves every other fault to the parser. The error names no place.
inline void refuse_deep_json(std::string_view json) {
  std::ptrdiff_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    in_string ^= c == '"';
    if (in_string) {
      at += c == '\\';
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxJsonFileDepth) {
      fail("byte {}: JSON nests over the limit of {} levels; check the file", at, kMaxJsonFileDepth);
    }
  }
}

}  // namespace tessera
