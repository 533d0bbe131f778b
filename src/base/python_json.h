// Python's json module writes Infinity and NaN, which no strict parser reads.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tessera {

// The JSON with those words in quotes. A reader that needs a number there then fails, and others pass over
// them.
inline std::string with_nonfinite_quoted(std::string_view json) {
  std::string strict;
  bool in_string = false;
  while (!json.empty()) {
    std::size_t size = in_string && json[0] == '\\' ? 2 : 1;
    in_string ^= json[0] == '"';
    std::string_view quote;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !json.starts_with(word)) continue;
      size = word.size();
      quote = "\"";
    }
    const std::string_view taken = json.substr(0, size);
    strict.append(quote).append(taken).append(quote);
    json.remove_prefix(taken.size());
  }
  return strict;
}

}  // namespace tessera
