// The fields of one JSON record. It takes what Python's json module writes, NaN and lone surrogates included,
// and strings that are not UTF-8. Escapes are checked in the strings that are read. Everything else that is
// wrong with a record is a BadRecord.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/error.h"

namespace tessera {

// A record that cannot be used; the message is "cause; next step". It is given its place and ends the run,
// or is counted if such records are to be skipped.
class BadRecord : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void reject_record(std::string_view cause, std::string_view remedy = "fix the record");

// The value of a field, in JSON whatever the input's format.
struct JsonValue {
  enum class Type : std::uint8_t { absent, null, boolean, number, string, list, object };
  Type type = Type::absent;
  std::string_view token;  // padded. For an absent field it may be the JSON record, or a list of its fields

  static JsonValue of(std::string_view token);

  // Throws BadRecord unless it is of this type. `remedy` is for a field that is absent.
  void require(Type wanted, std::string_view field, std::string_view remedy = {}) const;

  // Writes a string's text, which is shorter than its token, and returns the end. It may overwrite kPadding
  // bytes more.
  char* unescape(char* out) const;

  // Appends it on one line as JSON that any reader takes: in UTF-8, and with null for what is absent or NaN.
  void append_to(Buffer<char>& out) const;
  static void append_string(Buffer<char>& out, std::string_view text);
};

// The first `max` elements of a list, or names and values of an object in turn, as they stand in `json`.
// None if its brackets do not enclose it.
std::vector<std::string_view> split_json(std::string_view json, std::size_t max = SIZE_MAX);

// Names for a message, in quotes and cut short if they are many.
std::string listed_names(std::span<const std::string> names);

class JsonRecordParser {
 public:
  JsonRecordParser();
  ~JsonRecordParser();

  // Checks the whole record and finds `fields`, where "a.b" reaches inside. Of two with one name, the last
  // counts. The result lasts until the next call.
  std::span<JsonValue> find(PaddedText record, std::span<const std::string> fields);

  // Of the record that find() was last given.
  bool was_utf8() const;

  // For a message. The record must be sound.
  std::string list_fields(PaddedText record);

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace tessera
