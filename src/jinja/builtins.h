// The filters, tests, methods and functions that a template can call.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "jinja/context.h"
#include "jinja/value.h"

namespace tessera::jinja {

struct Arguments {
  std::span<const Value> positional;
  std::span<const Entry> keywords;

  // The values of parameters with these names, which are `missing` if not given. Fails for any other
  // argument.
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_to(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }

 private:
  void bind_to(std::span<const std::string_view> names, std::span<Value> values) const {
    if (positional.size() > names.size()) invalid("too many arguments");
    std::fill(std::copy(positional.begin(), positional.end(), values.begin()), values.end(),
              Value::missing());
    for (const Entry& keyword : keywords) {
      const auto i = static_cast<std::size_t>(std::ranges::find(names, keyword.key.text()) - names.begin());
      if (i == names.size() || !values[i].is(Type::missing))
        invalid("unexpected argument '{}'", keyword.key.text());
      values[i] = keyword.value;
    }
  }
};

// `self` is a filter's or a test's operand, or a method's object.
using Builtin = Value (*)(Context& context, Value self, const Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin call;
};

inline Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->call;
}

// These give null for a name that they do not know.
Builtin find_filter(std::string_view name);
Builtin find_list_filter(std::string_view name);
Builtin find_test(std::string_view name);
[[noreturn]] void no_such_filter(std::string_view name);

// A global function, or an undefined value.
Value find_function(std::string_view name);

// An attribute that some of Python's own types have. It hides a dict's key of that name, as `items` does.
struct Member {
  std::string_view name;
  Builtin of_string = nullptr;
  Builtin of_list = nullptr;
  Builtin of_dict = nullptr;

  // Null if the value has no such method.
  Builtin of(Value value) const;
};

const Member* find_member(std::string_view name);

// Stands for the methods that the sandbox hides, since they would change a list or a dict.
Value hidden_method(Context& context, Value self, const Arguments& arguments);

// A value of type `method`.
struct BoundMethod {
  const Member* member;
  Value self;
};

}  // namespace tessera::jinja
