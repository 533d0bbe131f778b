#include "records/text/delimiter.h"

#include <algorithm>
#include <cstring>

namespace tessera {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// The first occurrence that begins before `at` and reaches into the one there, or `at`.
std::size_t first_overlapping(std::string_view text, std::string_view delimiter, std::size_t at) {
  return text.find(delimiter, at - std::min(at, delimiter.size() - 1));
}

}  // namespace

std::size_t find_delimiter(std::string_view text, std::string_view delimiter, std::size_t from) {
  if (delimiter.empty() || from >= text.size()) return kNone;
  const char* start = text.data() + from;
  const void* found = delimiter.size() == 1
                          ? std::memchr(start, delimiter.front(), text.size() - from)
                          : memmem(start, text.size() - from, delimiter.data(), delimiter.size());
  return found == nullptr ? kNone : static_cast<const char*>(found) - text.data();
}

std::size_t find_certain_delimiter(std::string_view text, std::string_view delimiter, std::size_t from) {
  std::size_t at = find_delimiter(text, delimiter, from);
  while (at != kNone && first_overlapping(text, delimiter, at) != at) {
    at = find_delimiter(text, delimiter, at + 1);
  }
  return at;
}

std::size_t end_of_last_delimiter(std::string_view text, std::string_view delimiter, std::size_t searched) {
  if (delimiter.empty()) return 0;
  for (std::size_t end = text.size(); end > searched; --end) {
    const void* last_byte = memrchr(text.data() + searched, delimiter.back(), end - searched);
    if (last_byte == nullptr) break;
    end = static_cast<const char*>(last_byte) - text.data() + 1;
    if (!text.substr(0, end).ends_with(delimiter)) continue;

    // Back to the start of a run of overlapping occurrences, then forward over those that count.
    text = text.substr(0, end);
    std::size_t at = end - delimiter.size();
    while (first_overlapping(text, delimiter, at) != at) at = first_overlapping(text, delimiter, at);
    for (; at != kNone; at = text.find(delimiter, end)) end = at + delimiter.size();
    return end;
  }
  return 0;
}

}  // namespace tessera
