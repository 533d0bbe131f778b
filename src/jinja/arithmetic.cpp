#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "jinja/operators.h"
#include "jinja/print.h"

namespace tessera::jinja {
namespace {

[[noreturn]] void overflow() { unsupported("an integer of more than 64 bits"); }

[[noreturn]] void cannot_combine(std::string_view verb, Value left, Value right) {
  for (const Value operand : {left, right}) {
    if (operand.is(Type::undefined)) cannot(verb, operand);
    if (operand.is(Type::big_integer)) overflow();
  }
  invalid("cannot {} {} and {}", verb, type_name(left), type_name(right));
}

bool is_list_or_tuple(Value value) { return value.is(Type::list) || value.is(Type::tuple); }

Value repeat(Context& context, Value sequence, std::int64_t times) {
  const std::size_t count = sequence.size() == 0 ? 0 : std::clamp<std::int64_t>(times, 0, UINT32_MAX);
  context.spend(count);
  if (sequence.is_string()) {
    const Context::Mark start = context.mark();
    for (std::size_t i = 0; i < count; ++i) context.write(sequence);
    return context.take(start).as_markup(sequence.is_markup());
  }
  const std::span<Value> items = context.arena.allocate<Value>(count * sequence.size());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = sequence.items()[i % sequence.size()];
  return Value::list(items, sequence.type());
}

Value calculate_reals(double a, Arithmetic operation, double b) {
  if (operation == Arithmetic::subtract) return Value::real(a - b);
  if (operation == Arithmetic::multiply) return Value::real(a * b);
  if (operation != Arithmetic::divide) unsupported("//, % or ** with a float");
  if (b == 0) invalid("division by zero");
  return Value::real(a / b);
}

Value calculate_integers(std::int64_t a, Arithmetic operation, std::int64_t b) {
  std::int64_t result = 1;
  switch (operation) {
    case Arithmetic::subtract:
      if (__builtin_sub_overflow(a, b, &result)) overflow();
      break;
    case Arithmetic::multiply:
      if (__builtin_mul_overflow(a, b, &result)) overflow();
      break;
    case Arithmetic::divide:
      // Python rounds once, which a division of doubles does only if they hold both integers.
      if (std::max(a, b) > 1LL << 53 || std::min(a, b) < -(1LL << 53))
        unsupported("dividing such large integers");
      return calculate_reals(static_cast<double>(a), operation, static_cast<double>(b));
    case Arithmetic::floor_divide:
    case Arithmetic::modulo: {
      if (b == 0) invalid("division by zero");
      if (a == INT64_MIN) overflow();
      const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
      result = operation == Arithmetic::modulo ? a % b + (rounds_up ? b : 0) : a / b - rounds_up;
      break;
    }
    case Arithmetic::power:
      if (b < 0 || b > 64) unsupported("an exponent of {}", b);
      while (b-- > 0) {
        if (__builtin_mul_overflow(result, a, &result)) overflow();
      }
  }
  return Value::integer(result);
}

}  // namespace

Value add(Context& context, Value left, Value right) {
  if (left.is_integer() && right.is_integer()) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(left.as_integer(), right.as_integer(), &sum)) overflow();
    return Value::integer(sum);
  }
  if (left.is_number() && right.is_number()) return Value::real(left.as_real() + right.as_real());
  if (left.is_string() && right.is_string()) {
    const bool is_markup = left.is_markup() || right.is_markup();
    const Context::Mark start = context.mark();
    for (const Value part : {left, right}) is_markup ? write_html(context, part) : context.write(part);
    return context.take(start).as_markup(is_markup);
  }
  if (left.type() != right.type() || !is_list_or_tuple(left)) cannot_combine("add", left, right);
  const std::span<Value> items = context.arena.allocate<Value>(left.size() + right.size());
  std::ranges::copy(right.items(), std::ranges::copy(left.items(), items.begin()).out);
  return Value::list(items, left.type());
}

Value calculate(Context& context, Value left, Arithmetic operation, Value right) {
  if (left.is_integer() && right.is_integer())
    return calculate_integers(left.as_integer(), operation, right.as_integer());
  if (left.is_number() && right.is_number())
    return calculate_reals(left.as_real(), operation, right.as_real());
  if (operation == Arithmetic::modulo && left.is_string())
    return format_with_percent(context, left, right.is(Type::tuple) ? right.items() : std::span(&right, 1));
  if (operation == Arithmetic::multiply) {
    if (left.is_integer()) std::swap(left, right);
    if ((left.is_string() || is_list_or_tuple(left)) && right.is_integer())
      return repeat(context, left, right.as_integer());
  }
  cannot_combine("calculate with", left, right);
}

}  // namespace tessera::jinja
