// Small JSON files, such as configs and manifests, read as trees. Records take another way, in src/records.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/input_file.h"

namespace tessera {

using Json = nlohmann::json;

// Also takes a byte order mark, and Python's NaN and Infinity, which become strings. Errors name no file.
Json parse_json(std::string_view text);

// For what nlohmann/json throws at a field that is missing or has the wrong type.
[[noreturn]] void fail_json(const Json::exception& error);

// Returns read(object) for the object in a file. Whatever goes wrong becomes an Error that names the file.
template <class Read>
auto read_json_file(const std::string& path, Read read) {
  const MappedFile file(path, kMaxSettingsBytes);
  return with_place(file.name(), [&] {
    Json object = parse_json(file.bytes());
    if (!object.is_object()) fail("not a JSON object; check the file");
    try {
      return read(std::move(object));
    } catch (const Json::exception& error) {
      fail_json(error);
    }
  });
}

// Null where the field is absent.
const Json& field(const Json& object, std::string_view name);

// `otherwise` where the field is absent or null.
bool flag(const Json& object, std::string_view name, bool otherwise = false);

}  // namespace tessera
