#include <algorithm>
#include <array>

#include "jinja/evaluator.h"
#include "jinja/print.h"

namespace tessera::jinja {

Arguments Evaluator::gather_arguments(std::span<const Node> nodes) {
  ArenaList<Value> positional(context_.arena, 0);
  ArenaList<Entry> keywords(context_.arena, nodes.size());
  for (const Node& node : nodes) {
    if (node.op == Op::keyword) {
      keywords.push_back({node.value, evaluate(node.children[0])});
    } else if (node.op == Op::spread) {
      for (const Value value : iterate(context_, evaluate(node.children[0]))) positional.push_back(value);
    } else if (node.op == Op::spread_dict) {
      const Value all = evaluate(node.children[0]);
      if (!all.is(Type::dict)) cannot("take keywords from", all);
      for (const Entry& entry : all.entries())
        keywords.push_back({Value::string(text_of(entry.key)), entry.value});
    } else {
      positional.push_back(evaluate(node));
    }
  }
  return {positional.span(), keywords.span()};
}

// Returns call(arguments) for the node's children after the first. A few plain ones stay on the stack.
template <class Call>
Value Evaluator::with_arguments(const Node& node, Call call) {
  const std::span<const Node> nodes = std::span(node.children).subspan(1);
  std::array<Value, 3> values;
  const auto is_special = [](const Node& each) {
    return each.op >= Op::keyword && each.op <= Op::spread_dict;
  };
  if (nodes.size() > values.size() || std::ranges::any_of(nodes, is_special))
    return call(gather_arguments(nodes));
  for (std::size_t i = 0; i < nodes.size(); ++i) values[i] = evaluate(nodes[i]);
  return call(Arguments{{values.data(), nodes.size()}, {}});
}

Value Evaluator::compute(const Node& node) {
  const std::vector<Node>& operands = node.children;
  switch (node.op) {
    case Op::attribute:
      return attribute(node, evaluate(operands[0]));
    case Op::item:
      return item(node);
    case Op::slice: {
      const std::array<Value, 4> values = {evaluate(operands[0]), evaluate(operands[1]),
                                           evaluate(operands[2]), evaluate(operands[3])};
      return get_slice(context_, values[0], values[1], values[2], values[3]);
    }
    case Op::list:
    case Op::tuple:
      return list(node);
    case Op::dict:
      return dict(node);
    case Op::negate:
    case Op::positive: {
      const Value number = evaluate(operands[0]);
      if (!number.is_number()) cannot("give a sign to", number);
      return calculate(context_, number, Arithmetic::multiply,
                       Value::integer(node.op == Op::negate ? -1 : 1));
    }
    case Op::logical_not:
    case Op::compare:
      return Value::boolean(test(node));
    case Op::logical_and:
    case Op::logical_or:
      for (std::size_t i = 0;; ++i) {
        const Value value = evaluate(operands[i]);
        if (i + 1 == operands.size() || is_true(value) == (node.op == Op::logical_or)) return value;
      }
    case Op::conditional:
      return evaluate(operands[test(operands[0]) ? 1 : 2]);
    case Op::arithmetic: {
      const Value left = evaluate(operands[0]);
      return calculate(context_, left, node.arithmetic, evaluate(operands[1]));
    }
    case Op::add: {
      const Context::Mark start = context_.mark();
      const Value sum = write_sum(node);
      return sum.is(Type::missing) ? context_.take(start) : sum;
    }
    case Op::concatenate:
    case Op::captured: {
      const Context::Mark start = context_.mark();
      print(node);
      return context_.take(start);
    }
    case Op::filter: {
      if (node.builtin == nullptr) no_such_filter(node.name());
      const Value self = evaluate(operands[0]);
      if (operands.size() == 1) return node.builtin(context_, self, {});
      return with_arguments(
          node, [&](const Arguments& arguments) { return node.builtin(context_, self, arguments); });
    }
    case Op::call:
      return call(node);
    default:
      return Value::object(Type::macro, &node);
  }
}

bool Evaluator::test(const Node& node) {
  switch (node.op) {
    case Op::compare:
      return compare(node);
    case Op::logical_not:
      return !test(node.children[0]);
    case Op::logical_and:
    case Op::logical_or: {
      const bool decisive = node.op == Op::logical_or;
      for (const Node& operand : node.children) {
        if (test(operand) == decisive) return decisive;
      }
      return !decisive;
    }
    default:
      return is_true(evaluate(node));
  }
}

bool Evaluator::compare(const Node& node) {
  Value left = evaluate(node.children[0]);
  for (const Node& operand : std::span(node.children).subspan(1)) {
    const Value right = evaluate(operand);
    // Most comparisons are of a role with a short constant.
    const bool is_of_words =
        operand.relation <= Relation::not_equal && left.is_string() && right.is_string() && right.size() < 64;
    if (is_of_words ? same_word(left.text(), right.text()) != (operand.relation == Relation::equal)
                    : !holds(context_, left, operand.relation, right))
      return false;
    left = right;
  }
  return true;
}

void Evaluator::print(const Node& node) {
  switch (node.op) {
    case Op::add:
      if (const Value sum = write_sum(node); !sum.is(Type::missing)) write_text(context_, sum);
      return;
    case Op::concatenate:
      for (const Node& operand : node.children) print(operand);
      return;
    case Op::captured:
      execute_with(node);
      return;
    default:
      write_text(context_, evaluate(node));
  }
}

// A sum of plain strings is left in the output, and `missing` is returned. Any other sum is returned.
Value Evaluator::write_sum(const Node& node) {
  const Context::Mark start = context_.mark();
  const std::vector<Node>& operands = node.children;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Value sum = evaluate(operands[i]);
    if (sum.is_string() && !sum.is_markup()) {
      context_.write(sum);
      continue;
    }
    if (i != 0) sum = add(context_, context_.take(start), sum);
    while (++i < operands.size()) sum = add(context_, sum, evaluate(operands[i]));
    return sum;
  }
  return Value::missing();
}

Value Evaluator::attribute(const Node& node, Value object) {
  if (object.is(Type::dict) && node.member == nullptr && object.size() <= 8 && node.value.size() < 64) {
    const Value* const found = object.find(node.name());
    return found != nullptr ? *found : Value::undefined(node.name());
  }
  if (object.is(Type::loop)) return loop_attribute(*object.as<Loop>(), node.name());
  return get_attribute(context_, object, node.name(), node.member);
}

Value Evaluator::item(const Node& node) {
  const Value object = evaluate(node.children[0]);
  const Value index = evaluate(node.children[1]);
  if (object.is(Type::loop) && index.is_string()) return loop_attribute(*object.as<Loop>(), index.text());
  const Value found = get_item(context_, object, index);
  // A loop over numbers is at the dict that it looks up by its number.
  if (found.is(Type::dict) && loop_ != nullptr && loop_->turn == kTemplate &&
      loop_->index < loop_->items.size()) {
    const Value current = loop_->items[loop_->index];
    if (current.is_integer() && index.is_integer() && current.as_integer() == index.as_integer())
      loop_->turn = found.origin();
  }
  return found;
}

Value Evaluator::list(const Node& node) {
  const std::span<Value> items = context_.arena.allocate<Value>(node.children.size());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = evaluate(node.children[i]);
  return Value::list(items, node.op == Op::list ? Type::list : Type::tuple);
}

Value Evaluator::dict(const Node& node) {
  ArenaList<Entry> entries(context_.arena, node.children.size() / 2);
  for (std::size_t i = 0; i < node.children.size(); i += 2) {
    const Value key = evaluate(node.children[i]);
    put(context_, entries, key, evaluate(node.children[i + 1]));
  }
  const Value* const role = Value::dict(entries.span()).find("role");
  return Value::dict(entries.span(),
                     role != nullptr && role->is_string() ? role->origin_as_role() : kTemplate);
}

Value Evaluator::call(const Node& node) {
  const Node& callee = node.children[0];
  Value self = Value::none();
  Value function = Value::none();
  Builtin builtin = nullptr;
  if (callee.op == Op::attribute && callee.member != nullptr) {
    self = evaluate(callee.children[0]);
    builtin = callee.member->of(self);
    if (builtin == nullptr) function = attribute(callee, self);
  } else {
    function = evaluate(callee);
  }
  if (function.is(Type::function)) builtin = function.as<const NamedBuiltin>()->call;
  if (function.is(Type::method)) {
    self = function.as<const BoundMethod>()->self;
    builtin = function.as<const BoundMethod>()->member->of(self);
  }
  if (builtin == nullptr && !function.is(Type::macro)) cannot("call", function);
  return with_arguments(node, [&](const Arguments& arguments) {
    return builtin != nullptr ? builtin(context_, self, arguments)
                              : call_macro(*function.as<const Node>(), arguments);
  });
}

}  // namespace tessera::jinja
