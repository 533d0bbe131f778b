// Python's operators, subscripts and iteration.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "jinja/builtins.h"
#include "jinja/context.h"
#include "jinja/value.h"

namespace tessera::jinja {

enum class Relation : std::uint8_t { equal, not_equal, less, less_equal, greater, greater_equal, in, not_in };
enum class Arithmetic : std::uint8_t { subtract, multiply, divide, floor_divide, modulo, power };

bool equal(Context& context, Value left, Value right);
bool holds(Context& context, Value left, Relation relation, Value right);
bool sorts_before(Context& context, Value left, Value right);

Value add(Context& context, Value left, Value right);
Value calculate(Context& context, Value left, Arithmetic operation, Value right);

// object.name, where `member` is find_member(name), and object[index]. Each falls back on the other, and then
// on an undefined value.
Value get_attribute(Context& context, Value object, std::string_view name, const Member* member);
Value get_item(Context& context, Value object, Value index);
Value get_slice(Context& context, Value object, Value start, Value stop, Value step);

// The value of a dict's key, or null.
const Value* look_up(Context& context, Value dict, Value key);

// Adds an entry, or replaces the value of an equal key.
void put(Context& context, ArenaList<Entry>& entries, Value key, Value value);

// What a loop would go through. It uses a generator up.
std::span<const Value> iterate(Context& context, Value value);
std::size_t length(Context& context, Value value);

// A dict's keys and values, as tuples.
std::span<const Value> pairs_of(Context& context, std::span<const Entry> entries);
Value generator_of(Context& context, std::span<const Value> items);

}  // namespace tessera::jinja
