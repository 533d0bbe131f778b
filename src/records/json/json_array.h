// A file that is one JSON array of records, read without holding it whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tessera {

constexpr std::string_view kJsonSpace = " \t\r\n";

// Whether a file that begins with `text` is an array of records; nothing if more is needed to tell.
std::optional<bool> starts_json_array(std::string_view text);

// Overwrites the array's own brackets and commas with kRecordEnd. Its records can then be split like lines,
// on any thread, and newlines still tell the line numbers.
class JsonArrayMarker {
 public:
  static constexpr std::string_view kRecordEnd = "\x1E";

  // Goes on at text[from]. What lies before that reaches back to the start of the current record.
  void mark(std::span<char> text, std::size_t from);

  bool is_closed() const { return depth_ == 0; }

 private:
  std::uint64_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace tessera
