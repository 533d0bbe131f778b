#include "jinja/value.h"

#include <array>

#include "jinja/error.h"

namespace tessera::jinja {

std::string_view type_name(Value value) {
  static constexpr std::array<std::string_view, 19> kNames = {"nothing",        "an undefined value",
                                                              "none",           "a boolean",
                                                              "an integer",     "a float",
                                                              "a huge integer", "a string",
                                                              "a list",         "a tuple",
                                                              "a range",        "a view of a dict",
                                                              "a generator",    "a dict",
                                                              "a namespace",    "a loop",
                                                              "a macro",        "a function",
                                                              "a method"};
  static_assert(kNames.size() == static_cast<std::size_t>(Type::method) + 1);
  return kNames[static_cast<std::size_t>(value.type())];
}

void cannot(std::string_view action, Value value) {
  if (value.is(Type::undefined) && value.size() != 0)
    invalid("'{}' is undefined", value.text().substr(0, 80));
  invalid("cannot {} {}", action, type_name(value));
}

std::string_view text_of(Value value) {
  if (!value.is_string()) cannot("take for a string", value);
  return value.text();
}

std::int64_t integer_of(Value value) {
  if (!value.is_integer()) cannot("take for an integer", value);
  return value.as_integer();
}

}  // namespace tessera::jinja
