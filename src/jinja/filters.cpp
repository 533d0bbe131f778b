// The filters of single values. Those of lists are in list_filters.cpp.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "base/parse_number.h"
#include "base/text.h"
#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {
namespace filters {

Value or_default(Context&, Value self, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind("default_value", "boolean");
  const bool is_lacking = self.is(Type::undefined) || (is_true(if_false) && !is_true(self));
  return is_lacking ? fallback.or_else(Value::string("")) : self;
}

Value string(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  return to_string(context, self);
}

Value safe(Context& context, Value self, const Arguments& arguments) {
  return string(context, self, arguments).as_markup();
}

Value escape(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  const Context::Mark start = context.mark();
  write_html(context, self);
  return context.take(start).as_markup();
}

Value trim(Context& context, Value self, const Arguments& arguments) {
  return strip(context, to_string(context, self), arguments.bind("chars")[0], Side::both);
}

template <Case wanted>
Value with_case(Context& context, Value self, const Arguments& arguments) {
  return change_case(context, string(context, self, arguments), wanted);
}

Value replace(Context& context, Value self, const Arguments& arguments) {
  const auto [old_part, new_part, count] = arguments.bind("old", "new", "count");
  return jinja::replace(context, to_string(context, self), to_string(context, old_part),
                        to_string(context, new_part), count.is_given() ? integer_of(count) : -1);
}

Value format(Context& context, Value self, const Arguments& arguments) {
  if (!arguments.keywords.empty()) unsupported("the filter 'format' with keywords");
  return format_with_percent(context, to_string(context, self), arguments.positional);
}

Value indentation(Context& context, Value width) {
  if (width.is_string()) return width;
  return calculate(context, Value::string(" "), Arithmetic::multiply, width);
}

Value indent(Context& context, Value self, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const Value prefix = indentation(context, width.or_else(Value::integer(4)));
  if (self.is_markup() || prefix.is_markup()) unsupported("indenting a safe string");
  const std::span<const Value> lines = split_lines(context, add(context, self, Value::string("\n")), false);
  const Context::Mark start = context.mark();
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) context.write("\n");
    if (is_first ? is_true(first) : line.size() != 0 || is_true(blank)) context.write(prefix);
    context.write(line);
  }
  return context.take(start);
}

// transformers' own, which is json.dumps.
Value tojson(Context& context, Value self, const Arguments& arguments) {
  const auto [ensure_ascii, width, separators, sort_keys] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ensure_ascii = is_true(ensure_ascii), .sort_keys = is_true(sort_keys)};
  if (width.is_given()) {
    style.indent = indentation(context, width);
    style.comma = Value::string(",");
  }
  if (separators.is_given()) {
    const std::span<const Value> both = iterate(context, separators);
    if (both.size() != 2 || !both[0].is_string() || !both[1].is_string())
      invalid("tojson needs two separators");
    style.comma = both[0];
    style.colon = both[1];
  }
  const Context::Mark start = context.mark();
  write_json(context, self, style);
  return context.take(start);
}

// Nothing where Python's float() fails.
std::optional<Value> to_number(Context& context, Value value) {
  if (value.is(Type::undefined)) cannot("make a number of", value);
  if (value.is(Type::big_integer)) unsupported("converting a huge integer");
  if (!value.is_string()) return value.is_number() ? std::optional(value) : std::nullopt;
  context.spend(value.size());
  std::string_view text = strip_right(strip_left(value.text()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (const auto integer = parse_number<std::int64_t>(text); integer && !text.starts_with("-0"))
    return Value::integer(*integer);
  if (const auto real = parse_number<double>(text); real && !text.ends_with(')')) return Value::real(*real);
  // Python also reads underscores, the digits of other scripts, and exponents of any size.
  const auto may_be_in_number = [](char c) {
    return (c & 0x80) != 0 || std::string_view("0123456789_+-.eE").find(c) < 16;
  };
  if (std::ranges::all_of(text, may_be_in_number) && text.find_first_not_of("+-._") != text.npos &&
      text.find_first_not_of("0123456789+-.") != text.npos)
    unsupported("reading '{}' as a number", text.substr(0, offset_of_character(text, 40)));
  return std::nullopt;
}

Value to_integer(Context& context, Value self, const Arguments& arguments) {
  const auto [fallback, base] = arguments.bind("default", "base");
  if (base.is_given()) unsupported("the filter 'int' with a base");
  const std::optional<Value> number = to_number(context, self);
  if (!number || std::isnan(number->as_real())) return fallback.or_else(Value::integer(0));
  if (number->is_integer()) return Value::integer(number->as_integer());
  if (std::abs(number->as_real()) >= 0x1p53) unsupported("making an integer of so large a number");
  return Value::integer(static_cast<std::int64_t>(number->as_real()));
}

Value to_real(Context& context, Value self, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  const std::optional<Value> number = to_number(context, self);
  return number ? Value::real(number->as_real()) : fallback.or_else(Value::real(0));
}

Value absolute(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  if (self.is(Type::real)) return Value::real(std::abs(self.as_real()));
  return calculate(context, self, Arithmetic::multiply, Value::integer(integer_of(self) < 0 ? -1 : 1));
}

Value round(Context&, Value self, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind("precision", "method");
  const std::int64_t digits = integer_of(precision.or_else(Value::integer(0)));
  if (!self.is_number()) cannot("round", self);
  if (method.is_given() || digits < 0 || digits > 100) unsupported("this way of rounding");
  if (self.is_integer()) return Value::integer(self.as_integer());
  return Value::real(
      parse_number<double>(fmt::format("{:.{}f}", self.as_real(), digits)).value_or(self.as_real()));
}

constexpr NamedBuiltin kAll[] = {{"abs", absolute},
                                 {"capitalize", with_case<Case::capitalized>},
                                 {"d", or_default},
                                 {"default", or_default},
                                 {"e", escape},
                                 {"escape", escape},
                                 {"float", to_real},
                                 {"format", format},
                                 {"indent", indent},
                                 {"int", to_integer},
                                 {"lower", with_case<Case::lower>},
                                 {"replace", replace},
                                 {"round", round},
                                 {"safe", safe},
                                 {"string", string},
                                 {"title", with_case<Case::jinja_title>},
                                 {"tojson", tojson},
                                 {"trim", trim},
                                 {"upper", with_case<Case::upper>}};

}  // namespace filters
}  // namespace

Builtin find_filter(std::string_view name) {
  const Builtin found = find_builtin(filters::kAll, name);
  return found != nullptr ? found : find_list_filter(name);
}

void no_such_filter(std::string_view name) { unsupported("the filter or test '{}'", name.substr(0, 40)); }

}  // namespace tessera::jinja
