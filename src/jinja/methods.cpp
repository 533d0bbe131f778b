// The methods of Python's strings, lists and dicts.
#include <algorithm>

#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {
namespace methods {

constexpr std::size_t kNotFound = std::string_view::npos;

Value unknown(Context&, Value self, const Arguments&) { unsupported("this method of {}", type_name(self)); }

Value only_argument(const Arguments& arguments) {
  if (arguments.positional.size() > 1) unsupported("a start or an end for this method");
  if (arguments.positional.empty() || !arguments.keywords.empty()) invalid("the method takes one argument");
  return arguments.positional[0];
}

// Markup would escape the arguments.
Value plain(Value string) {
  if (string.is_markup()) unsupported("this method of a safe string");
  return string;
}

template <Side side>
Value strip(Context& context, Value self, const Arguments& arguments) {
  return jinja::strip(context, self, arguments.bind("")[0], side);
}

template <Side from>
Value split(Context& context, Value self, const Arguments& arguments) {
  const auto [separator, count] = arguments.bind("sep", "maxsplit");
  return Value::list(
      jinja::split(context, self, separator, integer_of(count.or_else(Value::integer(-1))), from));
}

Value splitlines(Context& context, Value self, const Arguments& arguments) {
  return Value::list(split_lines(context, self, is_true(arguments.bind("keepends")[0])));
}

template <Side side>
bool has_affix(Context& context, Value string, Value affix) {
  context.spend(1 + text_of(affix).size() / 16);
  return side == Side::left ? string.text().starts_with(affix.text()) : string.text().ends_with(affix.text());
}

template <Side side>
Value starts_or_ends_with(Context& context, Value self, const Arguments& arguments) {
  const Value wanted = only_argument(arguments);
  return Value::boolean(
      std::ranges::any_of(wanted.is(Type::tuple) ? wanted.items() : std::span(&wanted, 1),
                          [&](Value affix) { return has_affix<side>(context, self, affix); }));
}

template <Side side>
Value remove_affix(Context& context, Value self, const Arguments& arguments) {
  const Value affix = only_argument(arguments);
  if (!has_affix<side>(context, self, affix)) return self;
  return context.substring(
      self, self.text().substr(side == Side::left ? affix.size() : 0, self.size() - affix.size()));
}

template <Case wanted>
Value with_case(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  return change_case(context, self, wanted);
}

Value replace(Context& context, Value self, const Arguments& arguments) {
  const auto [old_part, new_part, count] = arguments.bind("", "", "");
  text_of(old_part);
  text_of(new_part);
  return jinja::replace(context, plain(self), old_part, new_part,
                        integer_of(count.or_else(Value::integer(-1))));
}

template <Side from, bool must_find>
Value find(Context& context, Value self, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.bind("", "", "");
  const std::string_view text = get_slice(context, self, start, stop, Value::none()).text();
  if (text_of(wanted).empty() && start.is_given()) unsupported("looking for an empty string from a start");
  const std::size_t at = from == Side::left ? find_text(context, text, wanted.text())
                                            : find_last_text(context, text, wanted.text());
  if (at == kNotFound && must_find) invalid("the substring was not found");
  if (at == kNotFound) return Value::integer(-1);
  const std::size_t skipped =
      start.is_given() ? length(context, get_slice(context, self, Value::none(), start, Value::none())) : 0;
  return Value::integer(static_cast<std::int64_t>(skipped + count_characters(text.substr(0, at))));
}

Value count_in_string(Context& context, Value self, const Arguments& arguments) {
  const Value wanted = only_argument(arguments);
  const std::size_t count = text_of(wanted).empty()
                                ? length(context, self) + 1
                                : jinja::split(context, self, wanted, -1, Side::left).size() - 1;
  return Value::integer(static_cast<std::int64_t>(count));
}

Value join(Context& context, Value self, const Arguments& arguments) {
  const std::span<const Value> items = iterate(context, only_argument(arguments));
  context.spend(items.size());
  const Context::Mark start = context.mark();
  for (const Value& item : items) {
    if (!item.is_string()) cannot("join", item);
    if (&item != items.data()) context.write(self);
    context.write(item);
  }
  plain(self);
  return context.take(start);
}

Value format(Context& context, Value self, const Arguments& arguments) {
  return format_with_braces(context, self, arguments);
}

Value copy(Context&, Value self, const Arguments& arguments) {
  arguments.bind();
  return self;
}

Value count_in_list(Context& context, Value self, const Arguments& arguments) {
  const Value wanted = only_argument(arguments);
  return Value::integer(
      std::ranges::count_if(self.items(), [&](Value item) { return equal(context, item, wanted); }));
}

Value index_in_list(Context& context, Value self, const Arguments& arguments) {
  const Value wanted = only_argument(arguments);
  const std::span<const Value> items = self.items();
  const auto found = std::ranges::find_if(items, [&](Value item) { return equal(context, item, wanted); });
  if (found == items.end()) invalid("the value is not in the list");
  return Value::integer(found - items.begin());
}

Value get(Context& context, Value self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind("", "");
  if (key.is(Type::missing)) invalid("get needs a key");
  const Value* const found = look_up(context, self, key);
  return found != nullptr ? *found : fallback.or_else(Value::none());
}

Value items(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  return Value::list(pairs_of(context, self.entries()), Type::view);
}

template <Value Entry::*part>
Value keys_or_values(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  const std::span<Value> parts = context.arena.allocate<Value>(self.size());
  std::ranges::transform(self.entries(), parts.begin(), part);
  return Value::list(parts, Type::view);
}

constexpr Member kMembers[] = {
    {"strip", strip<Side::both>},
    {"lstrip", strip<Side::left>},
    {"rstrip", strip<Side::right>},
    {"split", split<Side::left>},
    {"rsplit", split<Side::right>},
    {"splitlines", splitlines},
    {"startswith", starts_or_ends_with<Side::left>},
    {"endswith", starts_or_ends_with<Side::right>},
    {"removeprefix", remove_affix<Side::left>},
    {"removesuffix", remove_affix<Side::right>},
    {"lower", with_case<Case::lower>},
    {"upper", with_case<Case::upper>},
    {"capitalize", with_case<Case::capitalized>},
    {"title", with_case<Case::python_title>},
    {"replace", replace},
    {"find", find<Side::left, false>},
    {"rfind", find<Side::right, false>},
    {"index", find<Side::left, true>, index_in_list},
    {"rindex", find<Side::right, true>},
    {"count", count_in_string, count_in_list},
    {"join", join},
    {"format", format},
    {"copy", nullptr, copy, copy},
    {"get", nullptr, nullptr, get},
    {"items", nullptr, nullptr, items},
    {"keys", nullptr, nullptr, keys_or_values<&Entry::key>},
    {"values", nullptr, nullptr, keys_or_values<&Entry::value>},
    {"fromkeys", nullptr, nullptr, unknown},
    {"append", nullptr, hidden_method},
    {"extend", nullptr, hidden_method},
    {"pop", nullptr, hidden_method, hidden_method},
    {"clear", nullptr, hidden_method, hidden_method},
    {"popitem", nullptr, nullptr, hidden_method},
    {"setdefault", nullptr, nullptr, hidden_method},
    {"update", nullptr, nullptr, hidden_method},
    // clang-format off
    // The rest of a string's methods exist, as a test for them shows, but cannot be called.
    {"casefold", unknown}, {"center", unknown}, {"encode", unknown}, {"expandtabs", unknown},
    {"format_map", unknown}, {"isalnum", unknown}, {"isalpha", unknown}, {"isascii", unknown},
    {"isdecimal", unknown}, {"isdigit", unknown}, {"isidentifier", unknown}, {"islower", unknown},
    {"isnumeric", unknown}, {"isprintable", unknown}, {"isspace", unknown}, {"istitle", unknown},
    {"isupper", unknown}, {"ljust", unknown}, {"maketrans", unknown}, {"partition", unknown},
    {"rjust", unknown}, {"rpartition", unknown}, {"swapcase", unknown}, {"translate", unknown}, {"zfill", unknown},
    // The attributes of numbers, ranges, views and generators.
    {"real"}, {"imag"}, {"numerator"}, {"denominator"}, {"conjugate"}, {"bit_length"}, {"bit_count"},
    {"to_bytes"}, {"from_bytes"}, {"as_integer_ratio"}, {"is_integer"}, {"hex"}, {"fromhex"}, {"start"}, {"stop"},
    {"step"}, {"mapping"}, {"isdisjoint"}, {"send"}, {"throw"}, {"close"},
    // clang-format on
};

}  // namespace methods
}  // namespace

Value hidden_method(Context&, Value self, const Arguments&) {
  invalid("a template cannot change {}", type_name(self));
}

Builtin Member::of(Value value) const {
  if (value.is_string()) return of_string;
  if (value.is(Type::dict)) return of_dict;
  if (value.is(Type::list)) return of_list;
  if (value.is(Type::tuple) || value.is(Type::range)) {
    if (name == "index" || name == "count") return of_list;
  }
  const bool is_of_other_types = of_string == nullptr && of_list == nullptr && of_dict == nullptr;
  if (is_of_other_types && value.type() >= Type::boolean && value.type() <= Type::generator &&
      !value.is(Type::tuple))
    unsupported("the attribute '{}' of {}", name, type_name(value));
  return nullptr;
}

const Member* find_member(std::string_view name) {
  const Member* const found = std::ranges::find(methods::kMembers, name, &Member::name);
  return found == std::end(methods::kMembers) ? nullptr : found;
}

}  // namespace tessera::jinja
