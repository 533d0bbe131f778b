#include <algorithm>

#include "base/utf8.h"
#include "jinja/operators.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {

bool can_be_indexed(Value value) { return value.has_items() && !value.is(Type::view); }

// The indices that a slice takes from a sequence.
struct Stride {
  std::int64_t first;
  std::int64_t step;
  std::size_t count;

  Stride(std::size_t size, Value start, Value stop, Value by) : step(by.is_given() ? integer_of(by) : 1) {
    if (step == 0) invalid("a slice's step is zero");
    step = std::clamp<std::int64_t>(step, -std::int64_t{UINT32_MAX}, UINT32_MAX);
    const auto length = static_cast<std::int64_t>(size);
    const std::int64_t lowest = step < 0 ? -1 : 0;
    const std::int64_t highest = length + lowest;
    const auto bound = [&](Value given, std::int64_t otherwise) {
      if (!given.is_given()) return otherwise;
      const std::int64_t index = integer_of(given);
      return std::clamp(index < 0 ? index + length : index, lowest, highest);
    };
    first = bound(start, step < 0 ? highest : lowest);
    const std::int64_t distance = bound(stop, step < 0 ? lowest : highest) - first;
    count = std::max<std::int64_t>(0, (distance + step + (step < 0 ? 1 : -1)) / step);
  }
};

Value slice_items(Context& context, std::span<const Value> items, const Stride& stride, Type type) {
  if (stride.step == 1) return Value::list(items.subspan(stride.first, stride.count), type);
  const std::span<Value> taken = context.arena.allocate<Value>(stride.count);
  for (std::size_t i = 0; i < taken.size(); ++i)
    taken[i] = items[stride.first + static_cast<std::int64_t>(i) * stride.step];
  return Value::list(taken, type);
}

Value characters_at(Context& context, Value string, std::size_t first, std::size_t count) {
  const std::string_view rest = string.text().substr(offset_of_character(string.text(), first));
  return context.substring(string, rest.substr(0, offset_of_character(rest, count)));
}

Value method_of(Context& context, Value object, const Member& member) {
  if (member.of(object) == hidden_method) return Value::undefined(member.name);
  return Value::object(Type::method, context.arena.make(BoundMethod{&member, object}));
}

}  // namespace

Value get_attribute(Context& context, Value object, std::string_view name, const Member* member) {
  if (object.is(Type::undefined)) cannot("look into", object);
  if (object.is(Type::loop)) unsupported("this use of 'loop'");
  if (member != nullptr && member->of(object) != nullptr) return method_of(context, object, *member);
  if (object.is(Type::name_space)) {
    if (name.starts_with('_')) return Value::undefined(name);
    object = Value::dict(object.as<Namespace>()->entries);
  }
  // To Python, dict.word is dict['word'], a generic type that makes dicts too. Published templates rely on
  // it.
  if (object.is(Type::function) && object.as<const NamedBuiltin>()->name == "dict" && member == nullptr &&
      name.starts_with("from"))
    return object;
  if (object.type() >= Type::macro && !object.is(Type::method))
    unsupported("an attribute of {}", type_name(object));
  if (!object.is(Type::dict)) return Value::undefined(name);
  const Value* const found = look_up(context, object, Value::string(name));
  return found != nullptr ? *found : Value::undefined(name);
}

Value get_item(Context& context, Value object, Value index) {
  if (object.is(Type::undefined)) cannot("look into", object);
  if (object.is(Type::dict) && !index.is(Type::list) && !index.is(Type::dict)) {
    if (const Value* const found = look_up(context, object, index)) return *found;
  }
  if (index.is_string()) return get_attribute(context, object, index.text(), find_member(index.text()));
  if (index.is_integer() && (can_be_indexed(object) || object.is_string())) {
    const auto size = static_cast<std::int64_t>(length(context, object));
    const std::int64_t i = index.as_integer() + (index.as_integer() < 0 ? size : 0);
    if (i >= 0 && i < size)
      return object.is_string() ? characters_at(context, object, i, 1) : object.items()[i];
  }
  return Value::undefined("");
}

Value get_slice(Context& context, Value object, Value start, Value stop, Value step) {
  if (!can_be_indexed(object) && !object.is_string()) cannot("slice", object);
  const Stride stride(length(context, object), start, stop, step);
  if (!object.is_string()) return slice_items(context, object.items(), stride, object.type());
  if (stride.step == 1) return characters_at(context, object, stride.first, stride.count);
  const Value characters = slice_items(context, iterate(context, object), stride, Type::list);
  const Context::Mark mark = context.mark();
  for (const Value character : characters.items()) context.write(character);
  return context.take(mark).as_markup(object.is_markup());
}

const Value* look_up(Context& context, Value dict, Value key) {
  if (key.is(Type::list) || key.is(Type::dict)) cannot("take for a key", key);
  if (key.is_string()) {
    context.spend(dict.size() * (1 + key.size() / 64));
    return dict.find(key.text());
  }
  for (const Entry& entry : dict.entries()) {
    if (equal(context, entry.key, key)) return &entry.value;
  }
  return nullptr;
}

void put(Context& context, ArenaList<Entry>& entries, Value key, Value value) {
  const Value* const found = look_up(context, Value::dict(entries.span()), key);
  if (found == nullptr) return entries.push_back({key, value});
  *const_cast<Value*>(found) = value;
}

std::span<const Value> iterate(Context& context, Value value) {
  if (value.has_items()) return value.items();
  if (value.is(Type::undefined)) return {};
  if (value.is(Type::generator)) {
    Generator& generator = *value.as<Generator>();
    if (generator.is_partly_read) unsupported("going on with a generator that was read in part");
    return std::exchange(generator.items, {});
  }
  if (value.is(Type::loop)) unsupported("this use of 'loop'");
  if (!value.is(Type::dict) && !value.is_string()) cannot("loop over", value);
  ArenaList<Value> items(context.arena, length(context, value));
  if (value.is(Type::dict)) {
    for (const Entry& entry : value.entries()) items.push_back(entry.key);
    return items.span();
  }
  if (value.is_markup()) unsupported("looping over a safe string");
  for (std::size_t at = 0, size = 0; at < value.size(); at += size) {
    size = utf8::decode(value.text(), at).size;
    items.push_back(context.substring(value, value.text().substr(at, size)));
  }
  return items.span();
}

std::size_t length(Context& context, Value value) {
  if (value.has_items() || value.is(Type::dict)) return value.size();
  if (value.is(Type::undefined)) return 0;
  if (!value.is_string()) cannot("measure the length of", value);
  context.spend_on(value.text());
  return count_characters(value.text());
}

std::span<const Value> pairs_of(Context& context, std::span<const Entry> entries) {
  ArenaList<Value> pairs(context.arena, entries.size());
  for (const Entry& entry : entries) {
    const Value pair[] = {entry.key, entry.value};
    pairs.push_back(Value::list(context.arena.copy<Value>(pair), Type::tuple));
  }
  return pairs.span();
}

Value generator_of(Context& context, std::span<const Value> items) {
  return Value::object(Type::generator, context.arena.make(Generator{items}));
}

}  // namespace tessera::jinja
