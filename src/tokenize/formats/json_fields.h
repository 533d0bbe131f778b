// What the loaders of Hugging Face's JSON files share.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/json_nesting.h"
#include "tokenize/formats/byte_level.h"
#include "tokenize/formats/formats.h"

namespace tessera {

using Json = nlohmann::json;

// Parses `content` and hands it to `read`. Bad syntax and fields of the wrong type become one-line errors.
template <class Read>
auto read_json(std::string_view content, Read read) {
  refuse_deep_json(content);
  try {
    return read(Json::parse(content));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{}; check that the file is whole", message.substr(message.find("] ") + 2, 200));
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

inline TokenId token_id(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > UINT32_MAX) {
    fail("a token's id is not a whole number from 0; check the file");
  }
  return value.get<TokenId>();
}

// `vocab` maps each token's spelling to its id.
ModelSpec read_byte_level_model(const Json& vocab, std::span<const byte_level::SpelledMerge> merges);

}  // namespace tessera
