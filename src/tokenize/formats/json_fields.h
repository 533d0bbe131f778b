// What the loaders of Hugging Face's JSON files share.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "base/error.h"
#include "base/json_nesting.h"
#include "tokenize/formats/formats.h"

namespace tessera {

using Json = nlohmann::json;

inline std::string_view cause_of(const Json::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find("] ") + 2, 200);
}

// Parses `content` and hands it to `read`. Bad syntax and fields of the wrong type become one-line errors.
template <class Read>
auto read_json(std::string_view content, Read read) {
  refuse_deep_json(content);
  try {
    return read(Json::parse(content));
  } catch (const Json::exception& error) {
    fail("{}; check that the file is whole", cause_of(error));
  }
}

// Null where the field is absent.
inline const Json& field(const Json& object, const char* name) {
  static const Json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

inline bool flag(const Json& object, const char* name, bool otherwise = false) {
  return field(object, name).is_null() ? otherwise : field(object, name).get<bool>();
}

[[noreturn]] inline void refuse_token_id() {
  fail("a token's id is not a whole number from 0; check the file");
}

inline TokenId token_id(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > UINT32_MAX) refuse_token_id();
  return value.get<TokenId>();
}

}  // namespace tessera
