#include <algorithm>
#include <compare>

#include "jinja/operators.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {

// A long double holds every integer exactly, as Python's comparison of an integer with a float needs.
std::partial_ordering order_of_numbers(Value left, Value right) {
  if (left.is_integer() && right.is_integer()) return left.as_integer() <=> right.as_integer();
  const auto exact = [](Value number) -> long double {
    if (number.is_integer()) return static_cast<long double>(number.as_integer());
    return number.as_real();
  };
  return exact(left) <=> exact(right);
}

std::partial_ordering order(Context& context, Value left, Value right) {
  if (left.is_number() && right.is_number()) return order_of_numbers(left, right);
  if (left.is_string() && right.is_string()) {
    context.spend_on(left.text());
    return left.text() <=> right.text();
  }
  if (right.is(Type::undefined)) cannot("compare", right);
  if (left.type() != right.type() && !left.is(Type::undefined))
    invalid("cannot compare {} with {}", type_name(left), type_name(right));
  if (!left.is(Type::list) && !left.is(Type::tuple)) cannot("compare", left);
  const Context::Nested nested(context);
  for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    if (!equal(context, left.items()[i], right.items()[i]))
      return order(context, left.items()[i], right.items()[i]);
  }
  return left.size() <=> right.size();
}

bool contains(Context& context, Value container, Value wanted) {
  if (container.is_string())
    return find_text(context, container.text(), text_of(wanted)) != std::string_view::npos;
  if (container.is(Type::dict)) return look_up(context, container, wanted) != nullptr;
  const bool found = std::ranges::any_of(iterate(context, container),
                                         [&](Value item) { return equal(context, item, wanted); });
  if (container.is(Type::generator)) container.as<Generator>()->is_partly_read = found;
  return found;
}

}  // namespace

bool equal(Context& context, Value left, Value right) {
  context.spend(1);
  if (left.is_number() && right.is_number()) return std::is_eq(order_of_numbers(left, right));
  if (left.type() != right.type()) {
    if ((left.is(Type::big_integer) && right.is(Type::real)) ||
        (left.is(Type::real) && right.is(Type::big_integer)))
      unsupported("comparing a huge integer");
    return false;
  }
  switch (left.type()) {
    case Type::undefined:
    case Type::none:
      return true;
    case Type::string:
    case Type::big_integer:
      if (left.size() != right.size()) return false;
      context.spend_on(left.text());
      return left.text() == right.text();
    case Type::list:
    case Type::tuple:
    case Type::range: {
      const Context::Nested nested(context);
      return std::ranges::equal(left.items(), right.items(),
                                [&](Value a, Value b) { return equal(context, a, b); });
    }
    case Type::dict: {
      const Context::Nested nested(context);
      return left.size() == right.size() && std::ranges::all_of(left.entries(), [&](const Entry& entry) {
               const Value* other = look_up(context, right, entry.key);
               return other != nullptr && equal(context, entry.value, *other);
             });
    }
    case Type::view:
    case Type::method:
    case Type::macro:
      unsupported("comparing {}", type_name(left));
    default:
      return left.as<void>() == right.as<void>();
  }
}

bool sorts_before(Context& context, Value left, Value right) {
  context.spend(4);
  const std::partial_ordering result = order(context, left, right);
  if (result == std::partial_ordering::unordered) unsupported("sorting NaN");
  return std::is_lt(result);
}

bool holds(Context& context, Value left, Relation relation, Value right) {
  switch (relation) {
    case Relation::equal:
      return equal(context, left, right);
    case Relation::not_equal:
      return !equal(context, left, right);
    case Relation::less:
      return std::is_lt(order(context, left, right));
    case Relation::less_equal:
      return std::is_lteq(order(context, left, right));
    case Relation::greater:
      return std::is_gt(order(context, left, right));
    case Relation::greater_equal:
      return std::is_gteq(order(context, left, right));
    case Relation::in:
      return contains(context, right, left);
    case Relation::not_in:
      break;
  }
  return !contains(context, right, left);
}

}  // namespace tessera::jinja
