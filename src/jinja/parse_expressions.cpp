// One function for each level of precedence, from the loosest to the tightest.
#include <optional>
#include <string>
#include <utility>

#include "jinja/parser.h"

namespace tessera::jinja {

// Expressions with commas between them and no brackets around them.
Node Parser::tuple(bool allow_conditional) {
  Node all = make(Op::tuple);
  do {
    const bool ends = at(")") || at(Token::Kind::block_end) || at(Token::Kind::print_end);
    if (ends && !all.children.empty()) break;
    Node item = allow_conditional ? expression() : disjunction();
    if (all.children.empty() && !at(",")) return item;
    adopt(all, std::move(item));
  } while (skip(","));
  return all;
}

Node Parser::expression() {
  const Nested nested(*this);
  Node node = disjunction();
  while (skip("if")) {
    Node condition = disjunction();
    Node other = skip("else") ? expression() : leaf(Op::constant, Value::undefined(""));
    node = make(Op::conditional, std::move(condition), std::move(node), std::move(other));
  }
  return node;
}

Node Parser::chain(Op op, std::string_view word, Node (Parser::*operand)()) {
  Node first = (this->*operand)();
  if (!at(word)) return first;
  Node node = make(op, std::move(first));
  while (skip(word)) adopt(node, (this->*operand)());
  return node;
}

Node Parser::disjunction() { return chain(Op::logical_or, "or", &Parser::conjunction); }

Node Parser::conjunction() { return chain(Op::logical_and, "and", &Parser::negation); }

Node Parser::negation() {
  if (!skip("not")) return comparison();
  const Nested nested(*this);
  return make(Op::logical_not, negation());
}

Node Parser::comparison() {
  const auto relation = [&]() -> std::optional<Relation> {
    using enum Relation;
    static constexpr std::pair<std::string_view, Relation> kRelations[] = {
        {"==", equal},  {"!=", not_equal},     {"<", less}, {"<=", less_equal},
        {">", greater}, {">=", greater_equal}, {"in", in}};
    for (const auto& [word, meaning] : kRelations) {
      if (skip(word)) return meaning;
    }
    if (!at("not") || !is(next_[1], "in")) return std::nullopt;
    next_ += 2;
    return not_in;
  };
  Node node = make(Op::compare, sum());
  while (const std::optional<Relation> found = relation()) {
    adopt(node, sum());
    node.children.back().relation = *found;
  }
  return node.children.size() == 1 ? std::move(node.children[0]) : std::move(node);
}

Node Parser::arithmetic(Arithmetic operation, Node left, Node right) const {
  Node node = make(Op::arithmetic, std::move(left), std::move(right));
  node.arithmetic = operation;
  return node;
}

// A run of additions is one node, so that strings are joined without copies of the partial sums.
Node Parser::sum() {
  Node node = concatenation();
  while (at("+") || at("-")) {
    if (is(*next_++, "-")) {
      node = arithmetic(Arithmetic::subtract, std::move(node), concatenation());
      continue;
    }
    if (node.op != Op::add) node = make(Op::add, std::move(node));
    adopt(node, concatenation());
  }
  return node;
}

Node Parser::concatenation() { return chain(Op::concatenate, "~", &Parser::product); }

Node Parser::product() {
  Node node = power();
  while (at("*") || at("/") || at("//") || at("%")) {
    const Arithmetic operation = at("*")    ? Arithmetic::multiply
                                 : at("/")  ? Arithmetic::divide
                                 : at("//") ? Arithmetic::floor_divide
                                            : Arithmetic::modulo;
    ++next_;
    node = arithmetic(operation, std::move(node), power());
  }
  return node;
}

Node Parser::power() {
  Node node = filtered();
  while (skip("**")) node = arithmetic(Arithmetic::power, std::move(node), filtered());
  return node;
}

Node Parser::filtered() {
  Node node = unary();
  for (;;) {
    if (skip("|")) {
      node = filter(std::move(node));
    } else if (skip("is")) {
      node = skip("not") ? make(Op::logical_not, test(std::move(node))) : test(std::move(node));
    } else if (at("(")) {
      node = with_arguments(make(Op::call, std::move(node)));
    } else {
      return node;
    }
  }
}

Node Parser::unary() {
  if (!at("-") && !at("+")) return postfix(primary());
  const Nested nested(*this);
  const Op op = is(*next_++, "-") ? Op::negate : Op::positive;
  return make(op, unary());
}

Node Parser::postfix(Node node) {
  for (;;) {
    if (skip("[")) {
      node = subscript(std::move(node));
    } else if (at("(")) {
      node = with_arguments(make(Op::call, std::move(node)));
    } else if (!skip(".")) {
      return node;
    } else if (next_->value.is(Type::integer)) {
      node = make(Op::item, std::move(node), primary());
    } else {
      node = make(Op::attribute, std::move(node));
      node.value = expect_name();
      node.member = find_member(node.name());
    }
  }
}

Node Parser::primary() {
  if (skip("true") || skip("True")) return leaf(Op::constant, Value::boolean(true));
  if (skip("false") || skip("False")) return leaf(Op::constant, Value::boolean(false));
  if (skip("none") || skip("None")) return leaf(Op::constant, Value::none());
  if (at(Token::Kind::name)) return leaf(Op::variable, expect_name());
  if (next_->value.is_string()) {
    std::string text;
    while (next_->value.is_string()) text += next_++->value.text();
    return leaf(Op::constant, Value::string(program_.strings.emplace_back(program_.arena.copy(text))));
  }
  if (at(Token::Kind::literal)) return leaf(Op::constant, next_++->value);
  if (skip("(")) {
    Node node = at(")") ? make(Op::tuple) : tuple();
    expect(")");
    return node;
  }
  if (!at("[") && !at("{")) unexpected("an expression");
  const bool is_list = is(*next_++, "[");
  const std::string_view closing = is_list ? "]" : "}";
  Node node = make(is_list ? Op::list : Op::dict);
  while (!at(closing)) {
    adopt(node, expression());
    if (!is_list) {
      expect(":");
      adopt(node, expression());
    }
    if (!skip(",")) break;
  }
  expect(closing);
  return node;
}

Node Parser::subscript(Node object) {
  const auto bound = [&] { return at(":") || at("]") ? leaf(Op::constant, Value::none()) : expression(); };
  Node node = make(Op::item, std::move(object), at(":") ? bound() : expression());
  if (skip(":")) {
    node.op = Op::slice;
    adopt(node, bound());
    adopt(node, skip(":") ? bound() : leaf(Op::constant, Value::none()));
  }
  expect("]");
  return node;
}

Node Parser::filter(Node operand) {
  Node node = make(Op::filter, std::move(operand));
  node.value = expect_name();
  node.builtin = find_filter(node.name());
  return at("(") ? with_arguments(std::move(node)) : std::move(node);
}

Node Parser::test(Node operand) {
  Node node = make(Op::filter, std::move(operand));
  node.value = expect_name();
  node.builtin = find_test(node.name());
  if (at("(")) return with_arguments(std::move(node));
  const bool at_operand = at(Token::Kind::name) || at(Token::Kind::literal) || at("[") || at("{");
  if (at_operand && !at("else") && !at("or") && !at("and")) adopt(node, postfix(primary()));
  return node;
}

Node Parser::with_arguments(Node call) {
  expect("(");
  while (!at(")")) {
    if (skip("*")) {
      adopt(call, make(Op::spread, expression()));
    } else if (skip("**")) {
      adopt(call, make(Op::spread_dict, expression()));
    } else if (at(Token::Kind::name) && is(next_[1], "=")) {
      Node keyword = leaf(Op::keyword, expect_name());
      ++next_;
      adopt(keyword, expression());
      adopt(call, std::move(keyword));
    } else {
      if (call.children.back().op == Op::keyword) unexpected("a keyword argument");
      adopt(call, expression());
    }
    if (!skip(",")) break;
  }
  expect(")");
  return call;
}

}  // namespace tessera::jinja
