// The values of a template, which behave as Python's. A value is two words, and owns nothing: what it points
// at lies in the template, in the caller's data or in the arena of one rendering.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace tessera::jinja {

// Where a value came from, in the caller's numbering.
using Origin = std::uint16_t;
constexpr Origin kTemplate = 0;

// What is known about bytes [begin, end) of a string. It stays with them when the string is cut or joined.
struct Span {
  enum class Kind : std::uint8_t {
    copy,       // they are the text of a string of this origin. These spans are in order, and never overlap
    turn,       // a loop wrote them while it was at a dict of this origin. Inner loops come first
    generation  // they were written between generation tags
  };
  std::uint32_t begin;
  std::uint32_t end;
  Origin origin;
  Kind kind;
};

enum class Type : std::uint8_t {
  missing,  // an argument that was not given. Templates never see it
  undefined,
  none,
  boolean,
  integer,
  real,
  big_integer,  // the digits of one that does not fit 64 bits. It can only be printed
  string,
  list,
  tuple,
  range,
  view,  // of a dict's keys, values or items
  generator,
  dict,
  name_space,
  loop,
  macro,
  function,
  method
};

struct Entry;

class Value {
 public:
  Value() = default;

  static Value missing() { return {Type::missing, nullptr, 0}; }
  static Value undefined(std::string_view name) { return {Type::undefined, name.data(), name.size()}; }
  static Value none() { return {Type::none, nullptr, 0}; }
  static Value boolean(bool value) { return {Type::boolean, std::int64_t{value}}; }
  static Value integer(std::int64_t value) { return {Type::integer, value}; }
  static Value real(double value) { return {Type::real, __builtin_bit_cast(std::int64_t, value)}; }
  static Value big_integer(std::string_view digits) {
    return {Type::big_integer, digits.data(), digits.size()};
  }
  // The text must be UTF-8.
  static Value string(std::string_view text, Origin origin = kTemplate) {
    return {Type::string, text.data(), text.size(), origin};
  }
  // The role of a message. It is the template's own text, but a dict that is built around it is that message.
  static Value role(std::string_view text, Origin origin) { return string(text, origin).with(kRole); }
  // In memory, the text must come right after its spans and their number.
  static Value string_with_spans(std::string_view text) { return string(text).with(kHasSpans); }
  static Value list(std::span<const Value> items, Type type = Type::list) {
    return {type, items.data(), items.size()};
  }
  // The keys must differ.
  static Value dict(std::span<const Entry> entries, Origin origin = kTemplate);
  static Value object(Type type, const void* object, std::size_t number = 0) {
    return {type, object, number};
  }

  Type type() const { return static_cast<Type>(head_ & 0xFF); }
  Origin origin() const { return (head_ & kRole) != 0 ? kTemplate : origin_as_role(); }
  Origin origin_as_role() const { return static_cast<Origin>(head_ >> 16); }
  std::size_t size() const { return head_ >> 32; }

  bool is(Type wanted) const { return type() == wanted; }
  bool is_string() const { return is(Type::string); }
  bool is_integer() const { return is(Type::integer) || is(Type::boolean); }
  bool is_number() const { return is_integer() || is(Type::real); }
  bool has_items() const { return type() >= Type::list && type() <= Type::view; }
  bool is_given() const { return !is(Type::missing) && !is(Type::none); }
  Value or_else(Value fallback) const { return is(Type::missing) ? fallback : *this; }

  std::int64_t as_integer() const { return body_.integer; }
  double as_real() const {
    return is(Type::real) ? __builtin_bit_cast(double, body_.integer) : static_cast<double>(body_.integer);
  }
  std::string_view text() const { return {as<const char>(), size()}; }
  std::span<const Value> items() const { return {as<const Value>(), size()}; }
  std::span<const Entry> entries() const;
  template <class T>
  T* as() const {
    return static_cast<T*>(const_cast<void*>(body_.pointer));
  }

  // Of a dict: the value of a key that is a string, or null.
  const Value* find(std::string_view key) const;

  // A string has either one origin, or spans.
  bool has_spans() const { return (head_ & kHasSpans) != 0; }
  std::span<const Span> spans() const {
    std::uint32_t count = 0;
    const char* const end = as<const char>() - sizeof count;
    std::memcpy(&count, end, sizeof count);
    return {reinterpret_cast<const Span*>(end) - count, count};
  }

  // Markup is what the filter `safe` makes. Adding a plain string to it escapes that string as HTML.
  bool is_markup() const { return (head_ & kMarkup) != 0; }
  Value as_markup(bool markup = true) const { return with(markup ? kMarkup : 0); }

 private:
  static constexpr std::uint64_t kHasSpans = 0x100;
  static constexpr std::uint64_t kMarkup = 0x200;
  static constexpr std::uint64_t kRole = 0x400;

  Value(Type type, std::int64_t integer)
      : head_(static_cast<std::uint64_t>(type)), body_{.integer = integer} {}
  Value(Type type, const void* pointer, std::size_t size, Origin origin = kTemplate)
      : head_(static_cast<std::uint64_t>(type) | std::uint64_t{origin} << 16 | size << 32),
        body_{.pointer = pointer} {}

  Value with(std::uint64_t flags) const {
    Value value = *this;
    value.head_ |= flags;
    return value;
  }

  // Type, flags, origin and size. As one word they are built and passed in a register.
  std::uint64_t head_;
  union {
    std::int64_t integer;
    const void* pointer;
  } body_;
};

struct Entry {
  Value key;
  Value value;
};

inline Value Value::dict(std::span<const Entry> entries, Origin origin) {
  return {Type::dict, entries.data(), entries.size(), origin};
}

inline std::span<const Entry> Value::entries() const { return {as<const Entry>(), size()}; }

// Keys and roles are so short that a call of memcmp would cost more than comparing them.
inline bool same_word(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() < 4 || a.size() > 8) return a == b;
  const auto agree = [&](std::size_t at) { return std::memcmp(a.data() + at, b.data() + at, 4) == 0; };
  return agree(0) && agree(a.size() - 4);
}

inline const Value* Value::find(std::string_view key) const {
  for (const Entry& entry : entries()) {
    if (entry.key.is_string() && same_word(entry.key.text(), key)) return &entry.value;
  }
  return nullptr;
}

// What filters such as `map` return. As in Python it is always true, has no length, and can be read once.
struct Generator {
  std::span<const Value> items;
  bool is_partly_read = false;
};

struct Namespace {
  std::span<Entry> entries;
};

inline bool is_true(Value value) {
  switch (value.type()) {
    case Type::missing:
    case Type::undefined:
    case Type::none:
      return false;
    case Type::boolean:
    case Type::integer:
      return value.as_integer() != 0;
    case Type::real:
      return value.as_real() != 0;
    case Type::string:
    case Type::list:
    case Type::tuple:
    case Type::range:
    case Type::view:
    case Type::dict:
      return value.size() != 0;
    default:
      return true;
  }
}

// With its article, for messages.
std::string_view type_name(Value value);

// Fails with "cannot ACTION a list", or names the value if it is undefined.
[[noreturn]] void cannot(std::string_view action, Value value);

// These fail for another type.
std::string_view text_of(Value value);
std::int64_t integer_of(Value value);

}  // namespace tessera::jinja
