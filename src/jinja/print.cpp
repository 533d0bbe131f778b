#include "jinja/print.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "base/parse_number.h"
#include "base/utf8.h"
#include "jinja/operators.h"

namespace tessera::jinja {
namespace {

// Writes a string. A character whose first byte `is_special` goes through `escape`, which may return nothing.
template <class IsSpecial, class Escape>
void write_escaped(Context& context, Value string, IsSpecial is_special, Escape escape) {
  context.write_converted(string, [&](std::string_view rest) {
    for (;;) {
      const std::size_t plain = std::find_if(rest.begin(), rest.end(), is_special) - rest.begin();
      context.write(rest.substr(0, plain));
      if (plain == rest.size()) return;
      const utf8::Char next = utf8::decode(rest, plain);
      const std::string escaped = escape(static_cast<std::uint32_t>(next.code));
      context.spend(4);
      context.write(escaped.empty() ? rest.substr(plain, next.size) : escaped);
      rest.remove_prefix(plain + next.size);
    }
  });
}

bool is_printable(std::uint32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS;
}

void write_string_repr(Context& context, Value string) {
  if (string.is_markup()) unsupported("printing a safe string inside a list or a dict");
  const std::string_view text = string.text();
  const char quote = text.find('\'') != text.npos && text.find('"') == text.npos ? '"' : '\'';
  context.write(std::string_view(&quote, 1));
  write_escaped(
      context, string,
      [&](unsigned char c) { return c < ' ' || c > '~' || c == '\\' || static_cast<char>(c) == quote; },
      [](std::uint32_t code) -> std::string {
        if (code == '\n' || code == '\r' || code == '\t')
          return code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
        if (code >= ' ' && code <= '~') return {'\\', static_cast<char>(code)};
        if (is_printable(code)) return {};
        if (code < 0x100) return fmt::format("\\x{:02x}", code);
        return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
      });
  context.write(std::string_view(&quote, 1));
}

void write_real(Context& context, double real) {
  const std::string digits = std::isnan(real) ? "nan" : fmt::format("{}", real);
  context.write(digits);
  if (digits.find_first_of(".en") == digits.npos) context.write(".0");
}

class JsonWriter {
 public:
  JsonWriter(Context& context, const JsonStyle& style) : context_(context), style_(style) {}

  void write(Value value) {
    context_.spend(4);
    switch (value.type()) {
      case Type::string:
        return write_string(value);
      case Type::list:
      case Type::tuple:
        return write_all("[]", value.items(), [&](Value item) { write(item); });
      case Type::dict:
        return write_all("{}", in_order(value.entries()), [&](const Entry& entry) { write_entry(entry); });
      default:
        return write_scalar(value);
    }
  }

 private:
  void write_scalar(Value value) {
    if (value.is(Type::none)) return context_.write("null");
    if (value.is(Type::boolean)) return context_.write(is_true(value) ? "true" : "false");
    if (value.is(Type::real) && !std::isfinite(value.as_real()))
      return context_.write(std::isnan(value.as_real()) ? "NaN"
                            : value.as_real() < 0       ? "-Infinity"
                                                        : "Infinity");
    if (!value.is_number() && !value.is(Type::big_integer)) cannot("make JSON of", value);
    write_repr(context_, value);
  }

  void write_string(Value string) {
    const unsigned char highest = style_.ensure_ascii ? '~' : 0xFF;
    context_.write("\"");
    write_escaped(
        context_, string, [&](unsigned char c) { return c < ' ' || c > highest || c == '"' || c == '\\'; },
        [](std::uint32_t code) -> std::string {
          const std::size_t i = std::u32string_view(U"\n\"\\\t\r\b\f").find(code);
          if (i != std::u32string_view::npos) return {'\\', "n\"\\trbf"[i]};
          if (code < 0x10000) return fmt::format("\\u{:04x}", code);
          return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
        });
    context_.write("\"");
  }

  void write_entry(const Entry& entry) {
    if (entry.key.is_string()) {
      write_string(entry.key);
    } else {
      context_.write("\"");
      write_scalar(entry.key);
      context_.write("\"");
    }
    context_.write(style_.colon);
    write(entry.value);
  }

  std::span<const Entry> in_order(std::span<const Entry> entries) {
    if (!style_.sort_keys) return entries;
    const std::span<Entry> sorted = context_.arena.copy(entries);
    std::ranges::stable_sort(
        sorted, [&](Value a, Value b) { return sorts_before(context_, a, b); }, &Entry::key);
    return sorted;
  }

  template <class T, class WriteOne>
  void write_all(std::string_view brackets, std::span<const T> all, WriteOne write_one) {
    if (all.empty()) return context_.write(brackets);
    const Context::Nested nested(context_);
    context_.write(brackets.substr(0, 1));
    ++level_;
    for (const T& each : all) {
      if (&each != all.data()) context_.write(style_.comma);
      start_line();
      write_one(each);
    }
    --level_;
    start_line();
    context_.write(brackets.substr(1));
  }

  void start_line() {
    if (!style_.indent) return;
    context_.spend(level_);
    context_.write("\n");
    for (std::size_t i = 0; i < level_; ++i) context_.write(*style_.indent);
  }

  Context& context_;
  const JsonStyle& style_;
  std::size_t level_ = 0;
};

// Writes the pattern, and leaves what starts with one of `markers` to write_field, which returns its length.
template <class WriteField>
Value fill_in(Context& context, Value pattern, std::string_view markers, WriteField write_field) {
  if (pattern.is_markup()) unsupported("formatting with a safe string");
  context.spend(pattern.size());
  const Context::Mark start = context.mark();
  for (std::string_view rest = pattern.text(); !rest.empty();) {
    const std::size_t at = std::min(rest.find_first_of(markers), rest.size());
    const bool is_doubled = at + 1 < rest.size() && rest[at + 1] == rest[at];
    context.write(pattern, rest.substr(0, at + is_doubled));
    rest.remove_prefix(at);
    if (!rest.empty()) rest.remove_prefix(is_doubled ? 2 : write_field(rest));
  }
  return context.take(start);
}

}  // namespace

void write_repr(Context& context, Value value) {
  context.spend(8);
  switch (value.type()) {
    case Type::undefined:
      return context.write("Undefined");
    case Type::none:
      return context.write("None");
    case Type::boolean:
      return context.write(is_true(value) ? "True" : "False");
    case Type::integer:
      return context.write(std::to_string(value.as_integer()));
    case Type::big_integer:
      return context.write(value.text());
    case Type::real:
      return write_real(context, value.as_real());
    case Type::string:
      return write_string_repr(context, value);
    case Type::list:
    case Type::tuple: {
      const Context::Nested nested(context);
      context.write(value.is(Type::list) ? "[" : "(");
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) context.write(", ");
        write_repr(context, item);
      }
      return context.write(value.is(Type::list) ? "]" : value.size() == 1 ? ",)" : ")");
    }
    case Type::dict: {
      const Context::Nested nested(context);
      context.write("{");
      for (const Entry& entry : value.entries()) {
        if (&entry != value.entries().data()) context.write(", ");
        write_repr(context, entry.key);
        context.write(": ");
        write_repr(context, entry.value);
      }
      return context.write("}");
    }
    case Type::missing:
      invalid("an argument is missing");
    default:
      unsupported("printing {}", type_name(value));
  }
}

void write_html(Context& context, Value value) {
  if (value.is_markup()) return context.write(value);
  static constexpr std::string_view kSpecial = "&<>'\"";
  static constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  write_escaped(
      context, to_string(context, value), [](char c) { return kSpecial.find(c) != kSpecial.npos; },
      [](std::uint32_t code) { return std::string(kEntities[kSpecial.find(static_cast<char>(code))]); });
}

Value to_string(Context& context, Value value) {
  if (value.is_string()) return value;
  const Context::Mark start = context.mark();
  write_text(context, value);
  return context.take(start);
}

void write_json(Context& context, Value value, const JsonStyle& style) {
  JsonWriter(context, style).write(value);
}

Value format_with_percent(Context& context, Value pattern, std::span<const Value> values) {
  const Value result = fill_in(context, pattern, "%", [&](std::string_view rest) -> std::size_t {
    if (values.empty()) invalid("too few values for the format");
    const std::string_view field = rest.substr(0, 2);
    if (field != "%s" && field != "%r" && (field != "%d" || !values[0].is(Type::integer)))
      unsupported("the format '{}' for {}", field, type_name(values[0]));
    field == "%r" ? write_repr(context, values[0]) : write_text(context, values[0]);
    values = values.subspan(1);
    return field.size();
  });
  if (!values.empty()) invalid("too many values for the format");
  return result;
}

Value format_with_braces(Context& context, Value pattern, const Arguments& arguments) {
  std::size_t next = 0;
  return fill_in(context, pattern, "{}", [&](std::string_view rest) {
    const std::size_t end = rest.find('}');
    if (end == 0 || end == rest.npos) invalid("a single brace in a format");
    const std::string_view name = rest.substr(1, end - 1);
    if (name.find_first_of("{:!.[") != name.npos) unsupported("the format '{{{}}}'", name);
    const std::size_t index = name.empty() ? next++ : parse_number<std::size_t>(name).value_or(SIZE_MAX);
    const Value* const value = index < arguments.positional.size()
                                   ? &arguments.positional[index]
                                   : look_up(context, Value::dict(arguments.keywords), Value::string(name));
    if (value == nullptr) invalid("no value for '{{{}}}' in a format", name);
    write_text(context, *value);
    return end + 1;
  });
}

}  // namespace tessera::jinja
