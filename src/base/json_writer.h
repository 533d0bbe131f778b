// Writing compact JSON.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"

namespace tessera {

// Appends what stands between a string's quotes, with only the escapes that JSON requires. `text` is UTF-8.
void append_json_escaped(Buffer<char>& out, std::string_view text);

// A string with its quotes, which is safe to show. Whatever would act on a terminal is written as an escape,
// which loses nothing. Bytes that are no character become the text \xNN.
void append_json_string(Buffer<char>& out, std::string_view text);
std::string json_string(std::string_view text);

// Always with a point or an exponent, so that typed readers take it as real. NaN is null, and an infinite
// value is the string "inf" or "-inf".
std::string json_real(double value);

// An object whose members keep their order: JsonObject().add("tokens", 7).add("path", path).line().
class JsonObject {
 public:
  // A value is a number, a bool, text or a JsonObject, or an optional or a vector of those.
  template <class Value>
  JsonObject& add(std::string_view name, const Value& value) {
    return add_json(name, json_of(value));
  }

  // For a value that is JSON already.
  JsonObject& add_json(std::string_view name, std::string_view json) {
    members_.append(members_.empty() ? "" : ",").append(json_string(name)).append(":").append(json);
    return *this;
  }

  std::string text() const { return "{" + members_ + "}"; }
  std::string line() const { return text() + '\n'; }

 private:
  static std::string json_of(std::string_view text) { return json_string(text); }
  static std::string json_of(const JsonObject& object) { return object.text(); }
  static std::string json_of(std::floating_point auto real) { return json_real(real); }

  template <std::integral T>
  static std::string json_of(T value) {
    if constexpr (std::same_as<T, bool>) return value ? "true" : "false";
    return std::to_string(value);
  }

  template <class T>
  static std::string json_of(const std::optional<T>& value) {
    return value ? json_of(*value) : "null";
  }

  template <class T>
  static std::string json_of(const std::vector<T>& items) {
    std::string list;
    for (const T& item : items) list.append(list.empty() ? "" : ",").append(json_of(item));
    return "[" + list + "]";
  }

  std::string members_;
};

}  // namespace tessera
