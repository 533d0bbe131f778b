#include <algorithm>

#include "base/parse_number.h"
#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {
namespace list_filters {

std::span<const Value> items_of(Context& context, Value value) {
  const std::span<const Value> items = iterate(context, value);
  context.spend(4 * items.size());
  return items;
}

// Follows a path such as "function.name" or "0.role", if one is given.
Value follow(Context& context, Value item, Value path, Value fallback = Value::missing()) {
  if (!path.is_given()) return item;
  const auto step = [&](Value index) {
    // Generators are filled at once here, and in jinja2 only as they are read. Nothing else can change
    // between.
    if (item.is(Type::name_space)) unsupported("a filter that looks into namespaces");
    item = get_item(context, item, index);
    if (item.is(Type::undefined) && fallback.is_given()) item = fallback;
  };
  if (!path.is_string()) {
    step(path);
    return item;
  }
  context.spend(path.size());
  for (std::size_t at = 0, end = 0; at <= path.size(); at = end + 1) {
    end = std::min(path.text().find('.', at), path.size());
    const std::string_view part = path.text().substr(at, end - at);
    const auto index = parse_number<std::uint32_t>(part);
    step(index ? Value::integer(*index) : Value::string(part));
  }
  return item;
}

// Each item beside what it is compared by.
std::span<Entry> keyed(Context& context, std::span<const Value> items, Value path, Value case_sensitive) {
  if (path.is_string() && path.text().find(',') != std::string_view::npos)
    unsupported("sorting by several attributes");
  ArenaList<Entry> entries(context.arena, items.size());
  for (const Value item : items) {
    const Value key = follow(context, item, path);
    entries.push_back(
        {key.is_string() && !is_true(case_sensitive) ? change_case(context, key, Case::lower) : key, item});
  }
  return entries.span();
}

std::span<const Value> without_keys(Context& context, std::span<const Entry> entries) {
  const std::span<Value> items = context.arena.allocate<Value>(entries.size());
  std::ranges::transform(entries, items.begin(), &Entry::value);
  return items;
}

Value sorted(Context& context, std::span<Entry> entries, Value reverse) {
  std::ranges::stable_sort(entries, [&](const Entry& a, const Entry& b) {
    if (equal(context, a.key, b.key)) return false;
    return is_true(reverse) ? sorts_before(context, b.key, a.key) : sorts_before(context, a.key, b.key);
  });
  return Value::list(without_keys(context, entries));
}

Value sort(Context& context, Value self, const Arguments& arguments) {
  const auto [reverse, case_sensitive, path] = arguments.bind("reverse", "case_sensitive", "attribute");
  return sorted(context, keyed(context, items_of(context, self), path, case_sensitive), reverse);
}

Value dictsort(Context& context, Value self, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] = arguments.bind("case_sensitive", "by", "reverse");
  if (!self.is(Type::dict)) cannot("sort the items of", self);
  const std::string_view part = text_of(by.or_else(Value::string("key")));
  if (part != "key" && part != "value") invalid("dictsort sorts by 'key' or by 'value'");
  const Value index = Value::integer(part == "value");
  return sorted(context, keyed(context, pairs_of(context, self.entries()), index, case_sensitive), reverse);
}

Value unique(Context& context, Value self, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  ArenaList<Entry> seen(context.arena);
  for (const Entry& entry : keyed(context, items_of(context, self), path, case_sensitive)) {
    if (look_up(context, Value::dict(seen.span()), entry.key) == nullptr) seen.push_back(entry);
  }
  return generator_of(context, without_keys(context, seen.span()));
}

template <Relation better>
Value extreme(Context& context, Value self, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const Entry* best = nullptr;
  for (const Entry& entry : keyed(context, items_of(context, self), path, case_sensitive)) {
    if (best == nullptr || holds(context, entry.key, better, best->key)) best = &entry;
  }
  return best == nullptr ? Value::undefined("") : best->value;
}

Value count(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  return Value::integer(static_cast<std::int64_t>(length(context, self)));
}

Value list(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  return Value::list(iterate(context, self));
}

Value items(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  if (self.is(Type::undefined)) return generator_of(context, {});
  if (!self.is(Type::dict)) cannot("list the items of", self);
  return generator_of(context, pairs_of(context, self.entries()));
}

Value first(Context& context, Value self, const Arguments& arguments) {
  const std::span<const Value> all = list(context, self, arguments).items();
  if (all.empty()) return Value::undefined("");
  if (self.is(Type::generator)) self.as<Generator>()->items = all.subspan(1);
  return all.front();
}

Value last(Context& context, Value self, const Arguments& arguments) {
  if (self.is(Type::generator)) cannot("take the last item of", self);
  const std::span<const Value> all = list(context, self, arguments).items();
  return all.empty() ? Value::undefined("") : all.back();
}

Value reverse(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  const Value all = self.is_string() ? self : list(context, self, arguments);
  const Value reversed = get_slice(context, all, Value::none(), Value::none(), Value::integer(-1));
  return self.is_string() || self.is(Type::generator) ? reversed : generator_of(context, reversed.items());
}

Value join(Context& context, Value self, const Arguments& arguments) {
  const auto [between, path] = arguments.bind("d", "attribute");
  const Value separator = to_string(context, between.or_else(Value::string("")));
  const std::span<const Value> all = items_of(context, self);
  const Context::Mark start = context.mark();
  for (const Value& item : all) {
    if (&item != all.data()) context.write(separator);
    write_text(context, follow(context, item, path));
  }
  return context.take(start);
}

Value sum(Context& context, Value self, const Arguments& arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value total = start.or_else(Value::integer(0));
  for (const Value item : items_of(context, self)) {
    total = add(context, total, follow(context, item, path));
    // Python's versions round these differently.
    if (total.is(Type::real) || total.is_string()) unsupported("the sum of {}", type_name(total));
  }
  return total;
}

// Takes the name of a filter or a test off the arguments.
Builtin take_builtin(Arguments& arguments, Builtin (*find)(std::string_view)) {
  if (arguments.positional.empty()) invalid("the name of a filter is missing");
  const std::string_view name = text_of(arguments.positional[0]);
  arguments.positional = arguments.positional.subspan(1);
  const Builtin found = find(name);
  if (found == nullptr) no_such_filter(name);
  return found;
}

Value map(Context& context, Value self, const Arguments& arguments) {
  if (!is_true(self)) return generator_of(context, {});
  const Context::Nested nested(context);
  const std::span<Value> all = context.arena.copy(items_of(context, self));
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    if (path.is(Type::missing)) invalid("map needs a filter or an attribute");
    for (Value& item : all) item = follow(context, item, path, fallback);
  } else {
    Arguments rest = arguments;
    const Builtin filter = take_builtin(rest, find_filter);
    for (Value& item : all) item = filter(context, item, rest);
  }
  return generator_of(context, all);
}

template <bool wanted, bool by_attribute>
Value select(Context& context, Value self, const Arguments& arguments) {
  if (!is_true(self)) return generator_of(context, {});
  if (by_attribute && arguments.positional.empty()) invalid("the name of an attribute is missing");
  const Value path = by_attribute ? arguments.positional[0] : Value::missing();
  Arguments rest{arguments.positional.subspan(by_attribute), arguments.keywords};
  const Builtin test = rest.positional.empty() ? nullptr : take_builtin(rest, find_test);
  ArenaList<Value> chosen(context.arena);
  for (const Value item : items_of(context, self)) {
    const Value tested = follow(context, item, path);
    if (is_true(test == nullptr ? tested : test(context, tested, rest)) == wanted) chosen.push_back(item);
  }
  return generator_of(context, chosen.span());
}

constexpr NamedBuiltin kAll[] = {{"count", count},
                                 {"dictsort", dictsort},
                                 {"first", first},
                                 {"items", items},
                                 {"join", join},
                                 {"last", last},
                                 {"length", count},
                                 {"list", list},
                                 {"map", map},
                                 {"max", extreme<Relation::greater>},
                                 {"min", extreme<Relation::less>},
                                 {"reject", select<false, false>},
                                 {"rejectattr", select<false, true>},
                                 {"reverse", reverse},
                                 {"select", select<true, false>},
                                 {"selectattr", select<true, true>},
                                 {"sort", sort},
                                 {"sum", sum},
                                 {"unique", unique}};

}  // namespace list_filters
}  // namespace

Builtin find_list_filter(std::string_view name) { return find_builtin(list_filters::kAll, name); }

}  // namespace tessera::jinja
