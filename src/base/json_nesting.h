// The project's one hand-written JSON scanner. It is for what simdjson and nlohmann/json cannot do: follow
// text that comes in parts, that may be longer than memory, or that is only nearly JSON.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

namespace tessera {

constexpr std::string_view kJsonSpace = " \t\r\n";

// Finds the brackets, braces, commas and colons that are in no string. It checks nothing.
class JsonScanner {
 public:
  // The position of the next one from text[at] on, or npos. The next call may go on in other text.
  std::size_t next(std::string_view text, std::size_t at) {
    for (; at < text.size(); ++at) {
      if (in_string_) {
        at = skip_to_quote(text, at);
        continue;
      }
      const char c = text[at];
      const bool opens = c == '[' || c == '{';
      const bool closes = c == ']' || c == '}';
      in_string_ = c == '"';
      if (!opens && !closes && c != ',' && c != ':') continue;
      level_ = depth_ += opens;
      depth_ -= closes && depth_ != 0;
      return at;
    }
    return std::string_view::npos;
  }

  // That of the last one found: 1 for the outermost value's own brackets and commas.
  std::size_t level() const { return level_; }
  bool is_inside() const { return depth_ != 0; }

 private:
  std::size_t skip_to_quote(std::string_view text, std::size_t at) {
    if (std::exchange(escaped_, false)) return at;
    const std::size_t quote = std::min(text.find('"', at), text.size());
    for (std::size_t i = quote; i > at && text[i - 1] == '\\'; --i) escaped_ = !escaped_;
    if (quote != text.size()) in_string_ = std::exchange(escaped_, false);
    return quote;
  }

  std::size_t depth_ = 0;
  std::size_t level_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace tessera
