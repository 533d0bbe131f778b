// What can follow `is`.
#include "jinja/builtins.h"
#include "jinja/operators.h"

namespace tessera::jinja {
namespace {
namespace tests {

template <Type... types>
Value is_one_of(Context&, Value self, const Arguments& arguments) {
  arguments.bind();
  return Value::boolean((self.is(types) || ...));
}

Value is_defined(Context&, Value self, const Arguments& arguments) {
  arguments.bind();
  return Value::boolean(!self.is(Type::undefined));
}

template <bool wanted>
Value is_boolean(Context&, Value self, const Arguments& arguments) {
  arguments.bind();
  return Value::boolean(self.is(Type::boolean) && is_true(self) == wanted);
}

Value operand(const Arguments& arguments) {
  const Value other = arguments.bind("")[0];
  if (other.is(Type::missing)) invalid("the test needs an argument");
  return other;
}

template <Relation relation>
Value is_related(Context& context, Value self, const Arguments& arguments) {
  return Value::boolean(holds(context, self, relation, operand(arguments)));
}

// Whether two equal values are one object is an accident of Python, except for these types.
Value is_same(Context& context, Value self, const Arguments& arguments) {
  const Value other = operand(arguments);
  if (self.type() != other.type() || !equal(context, self, other)) return Value::boolean(false);
  if (!self.is(Type::none) && !self.is(Type::boolean) && !self.is(Type::name_space))
    unsupported("the test 'sameas' for {}", type_name(self));
  return Value::boolean(true);
}

Value has_remainder(Context& context, Value number, Value divisor, std::int64_t remainder) {
  return Value::boolean(
      equal(context, calculate(context, number, Arithmetic::modulo, divisor), Value::integer(remainder)));
}

template <int remainder>
Value has_parity(Context& context, Value self, const Arguments& arguments) {
  arguments.bind();
  return has_remainder(context, self, Value::integer(2), remainder);
}

Value is_divisible(Context& context, Value self, const Arguments& arguments) {
  return has_remainder(context, self, operand(arguments), 0);
}

using enum Type;

constexpr NamedBuiltin kAll[] = {
    {"defined", is_defined},
    {"undefined", is_one_of<undefined>},
    {"none", is_one_of<none>},
    {"boolean", is_one_of<boolean>},
    {"true", is_boolean<true>},
    {"false", is_boolean<false>},
    {"integer", is_one_of<integer, big_integer>},
    {"float", is_one_of<real>},
    {"number", is_one_of<boolean, integer, big_integer, real>},
    {"string", is_one_of<string>},
    {"mapping", is_one_of<dict>},
    {"sequence", is_one_of<undefined, string, list, tuple, range, dict>},
    {"iterable", is_one_of<undefined, string, list, tuple, range, dict, view, generator, loop>},
    {"callable", is_one_of<undefined, loop, macro, function, method>},
    {"even", has_parity<0>},
    {"odd", has_parity<1>},
    {"divisibleby", is_divisible},
    {"sameas", is_same},
    {"in", is_related<Relation::in>},
    {"==", is_related<Relation::equal>},
    {"eq", is_related<Relation::equal>},
    {"equalto", is_related<Relation::equal>},
    {"!=", is_related<Relation::not_equal>},
    {"ne", is_related<Relation::not_equal>},
    {"<", is_related<Relation::less>},
    {"lt", is_related<Relation::less>},
    {"lessthan", is_related<Relation::less>},
    {"<=", is_related<Relation::less_equal>},
    {"le", is_related<Relation::less_equal>},
    {">", is_related<Relation::greater>},
    {"gt", is_related<Relation::greater>},
    {"greaterthan", is_related<Relation::greater>},
    {">=", is_related<Relation::greater_equal>},
    {"ge", is_related<Relation::greater_equal>}};

}  // namespace tests
}  // namespace

Builtin find_test(std::string_view name) { return find_builtin(tests::kAll, name); }

}  // namespace tessera::jinja
