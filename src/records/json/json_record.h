// The fields of one JSON record. It takes what Python's json module writes, NaN and lone surrogates included,
// and strings that are not UTF-8. Escapes are checked in the strings that are read. Everything else that is
// wrong with a record is a BadRecord.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/buffer.h"

namespace tessera {

struct JsonValue {
  enum class Type : std::uint8_t { absent, null, boolean, number, string, list, object };
  Type type = Type::absent;
  std::string_view token;  // in the record; a string's has its quotes and escapes
};

class JsonRecordParser {
 public:
  JsonRecordParser();
  ~JsonRecordParser();

  // Checks the whole record and finds `field`, where "a.b" reaches inside. Of two with one name, the last
  // counts. If it is a list, `elements` gets its values.
  JsonValue find(PaddedText record, std::string_view field, std::vector<JsonValue>* elements = nullptr);

  // Whether the record that was last given is all UTF-8.
  bool was_utf8() const;

  // Throws unless `value`, which find() gave, is of this type. If it is absent, the message lists the fields.
  void require(const JsonValue& value, JsonValue::Type type, PaddedText record, std::string_view field);

  // Writes a string's text, which is shorter than its token, and returns the end. It may overwrite kPadding
  // bytes more.
  char* unescape(const JsonValue& string, char* out) const;

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace tessera
