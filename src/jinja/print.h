// Values as text, in each of the ways that Python has.
#pragma once

#include <optional>
#include <span>

#include "jinja/builtins.h"
#include "jinja/context.h"
#include "jinja/value.h"

namespace tessera::jinja {

// repr(value), str(value), and markupsafe's escape(value).
void write_repr(Context& context, Value value);
inline void write_text(Context& context, Value value) {
  if (value.is_string()) return context.write(value);
  if (!value.is(Type::undefined)) write_repr(context, value);
}
void write_html(Context& context, Value value);

// As str(value), but a string stays as it is.
Value to_string(Context& context, Value value);

// The arguments of json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Value> indent;
  Value comma = Value::string(", ");
  Value colon = Value::string(": ");
};
void write_json(Context& context, Value value, const JsonStyle& style);

// pattern % values, and pattern.format(...), without widths or precisions.
Value format_with_percent(Context& context, Value pattern, std::span<const Value> values);
Value format_with_braces(Context& context, Value pattern, const Arguments& arguments);

}  // namespace tessera::jinja
