// The global functions: jinja2's own, and the two that transformers adds.
#include <algorithm>
#include <array>
#include <ctime>
#include <string>

#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {
namespace functions {

constexpr std::size_t kMaxRange = 100'000;  // the sandbox's

Value range(Context& context, Value, const Arguments& arguments) {
  const auto [first, second, third] = arguments.bind("", "", "");
  const bool has_start = !second.is(Type::missing);
  const std::int64_t start = has_start ? integer_of(first) : 0;
  const std::int64_t stop = integer_of(has_start ? second : first);
  const std::int64_t step = integer_of(third.or_else(Value::integer(1)));
  if (step == 0) invalid("a range's step is zero");
  ArenaList<Value> numbers(context.arena);
  for (std::int64_t i = start; step > 0 ? i < stop : i > stop;) {
    if (numbers.size() == kMaxRange) past_limit(kMaxRange, "numbers in a range");
    numbers.push_back(Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::list(numbers.span(), Type::range);
}

std::span<Entry> entries_of(Context& context, const Arguments& arguments) {
  if (arguments.positional.size() > 1) invalid("too many arguments");
  ArenaList<Entry> entries(context.arena, arguments.keywords.size());
  for (const Value source : arguments.positional) {
    if (source.is(Type::undefined)) cannot("make a dict of", source);
    for (const Value pair :
         source.is(Type::dict) ? pairs_of(context, source.entries()) : iterate(context, source)) {
      const std::span<const Value> parts = iterate(context, pair);
      if (parts.size() != 2) invalid("a dict needs pairs");
      put(context, entries, parts[0], parts[1]);
    }
  }
  for (const Entry& keyword : arguments.keywords) put(context, entries, keyword.key, keyword.value);
  return entries.span();
}

Value dict(Context& context, Value, const Arguments& arguments) {
  // A changed copy of a message is still that message.
  const bool is_copy = !arguments.positional.empty() && arguments.positional[0].is(Type::dict);
  return Value::dict(entries_of(context, arguments), is_copy ? arguments.positional[0].origin() : kTemplate);
}

Value name_space(Context& context, Value, const Arguments& arguments) {
  return Value::object(Type::name_space, context.arena.make(Namespace{entries_of(context, arguments)}));
}

Value raise_exception(Context& context, Value, const Arguments& arguments) {
  const std::string_view message = to_string(context, arguments.bind("message")[0]).text();
  throw TemplateError(TemplateError::Kind::raised,
                      std::string(message.substr(0, offset_of_character(message, 500))));
}

// Only codes that depend on no time zone, so that nothing of the environment can be read.
Value strftime_now(Context& context, Value, const Arguments& arguments) {
  const Value pattern = arguments.bind("format")[0];
  context.asked_for_time = true;
  context.spend(4 * text_of(pattern).size());
  const Context::Mark start = context.mark();
  std::string_view rest = pattern.text();
  for (std::size_t at = 0; (at = rest.find('%')) != rest.npos;) {
    context.write(pattern, rest.substr(0, at));
    const std::string code(rest.substr(at, rest.substr(at).starts_with("%-") ? 3 : 2));
    if (code.size() < 2 ||
        std::string_view("aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyY%").find(code.back()) == rest.npos)
      unsupported("the date format '{}'", code);
    std::array<char, 128> text{};
    context.write(
        std::string_view(text.data(), std::strftime(text.data(), text.size(), code.c_str(), &context.now)));
    rest.remove_prefix(at + code.size());
  }
  context.write(pattern, rest);
  return context.take(start);
}

Value unknown_function(Context&, Value, const Arguments&) { unsupported("this function"); }

constexpr NamedBuiltin kFunctions[] = {{"range", range},
                                       {"dict", dict},
                                       {"namespace", name_space},
                                       {"raise_exception", raise_exception},
                                       {"strftime_now", strftime_now},
                                       {"cycler", unknown_function},
                                       {"joiner", unknown_function},
                                       {"lipsum", unknown_function}};

}  // namespace functions
}  // namespace

Value find_function(std::string_view name) {
  const NamedBuiltin* const found = std::ranges::find(functions::kFunctions, name, &NamedBuiltin::name);
  return found == std::end(functions::kFunctions) ? Value::undefined(name)
                                                  : Value::object(Type::function, found);
}

}  // namespace tessera::jinja
