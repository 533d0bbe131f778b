// Where the records of a JSON file end: they are its lines, the elements of a list, or one indented object.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_nesting.h"

namespace tessera {

// What can be told of the object at the start of a text without parsing it. The look ends at the first of
// `fields` that it has.
struct JsonOutline {
  JsonOutline(std::string_view text, std::span<const std::string> fields);

  struct List {
    std::string_view name;
    std::size_t start;  // of its bracket
  };

  bool is_indented = false;  // its brace has a line to itself
  bool has_field = false;
  bool is_closed = false;
  std::string_view rest;    // from what follows it, if it is closed
  std::vector<List> lists;  // its members that are lists of objects
};

bool starts_list_of_objects(std::string_view text);

// Follows one file, a part at a time. A list's own brackets and commas are overwritten with kRecordEnd, so
// that its records can be split like lines, on any thread, and newlines still tell the lines.
class JsonFraming {
 public:
  enum class Kind : std::uint8_t { unknown, lines, object, list };
  static constexpr std::string_view kRecordEnd = "\x1E";

  // An object that has none of `fields`, and exactly one list of objects, stands for that list.
  explicit JsonFraming(std::span<const std::string> fields = {}) : fields_(fields) {}

  // Is given the file from its start, until that is enough to tell. Errors name no place.
  Kind decide(std::string_view text, bool ends_file);

  // For a list, is then given each byte of the file once.
  void mark_records(std::span<char> text, bool ends_file);

 private:
  void check_rest_of_wrapper() const;

  std::span<const std::string> fields_;
  Kind kind_ = Kind::unknown;
  std::size_t looked_at_ = 0;
  std::size_t before_list_ = 0;  // bytes of a wrapper that are still to come
  bool is_wrapped_ = false;
  bool is_after_list_ = false;
  std::string after_list_;
  JsonScanner scanner_;
};

// Whether a file that begins so has a record on each line, whatever fields are wanted.
bool is_json_lines(std::string_view start);

}  // namespace tessera
