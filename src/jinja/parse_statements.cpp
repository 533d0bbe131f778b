#include <algorithm>
#include <utility>

#include "jinja/context.h"
#include "jinja/parser.h"

namespace tessera::jinja {

void parse(std::string_view source, Program& program) {
  program.root = Parser(source, program).parse_template();
}

Node Parser::parse_template() {
  try {
    return make(Op::scope, block({}));
  } catch (const TemplateError& error) {
    throw error.at_line(next_->line);
  }
}

void Parser::unexpected(std::string_view wanted) const {
  if (at(Token::Kind::end)) invalid("expected {}, but the template ends", wanted);
  invalid("expected {}, not '{}'", wanted, next_->text.substr(0, 40));
}

void Parser::expect(std::string_view word) {
  if (!skip(word)) unexpected(fmt::format("'{}'", word));
}

void Parser::expect_block_end() {
  if (!skip(Token::Kind::block_end)) unexpected("'%}'");
}

Value Parser::expect_name() {
  if (!at(Token::Kind::name)) unexpected("a name");
  return Value::string(next_++->text);
}

void Parser::adopt(Node& parent, Node child) {
  parent.size += child.size;
  parent.depth = std::max(parent.depth, child.depth + 1);
  parent.holds_macro |= child.holds_macro || child.op == Op::macro;
  if (parent.depth > kMaxDepth / 2) past_limit(kMaxDepth / 2, "levels of operators");
  parent.children.push_back(std::move(child));
}

Node Parser::leaf(Op op, Value value) const {
  Node node = make(op);
  node.value = value;
  return node;
}

// Stops at the first word of the tag that ends it.
Node Parser::block(std::initializer_list<std::string_view> ends) {
  const Nested nested(*this);
  Node node = make(Op::block);
  while (!at(Token::Kind::end)) {
    const Token& first = *next_++;
    if (first.kind == Token::Kind::block_begin &&
        std::ranges::any_of(ends, [&](auto end) { return at(end); }))
      return node;
    Node child = first.kind == Token::Kind::text
                     ? make(Op::print, leaf(Op::constant, Value::string(first.text)))
                 : first.kind == Token::Kind::print_begin ? make(Op::print, tuple())
                                                          : statement();
    if (first.kind == Token::Kind::print_begin && !skip(Token::Kind::print_end)) unexpected("'}}'");
    if (first.kind == Token::Kind::block_begin) expect_block_end();
    child.line = first.line;
    adopt(node, std::move(child));
  }
  if (ends.size() != 0) unexpected(fmt::format("'{}'", *ends.begin()));
  return node;
}

Node Parser::body(std::string_view end) {
  expect_block_end();
  Node node = block({end});
  ++next_;
  return node;
}

// A body that `break` and `continue` cannot leave.
Node Parser::detached_body(std::string_view end) {
  const bool was_in_loop = std::exchange(is_in_loop_, false);
  Node node = body(end);
  is_in_loop_ = was_in_loop;
  return node;
}

Node Parser::statement() {
  if (skip("if")) return branch();
  if (skip("for")) return loop();
  if (skip("set")) return assignment();
  if (skip("with")) return with();
  if (skip("call")) return call_block();
  if (skip("filter")) return make(Op::print, filtered_block(true, "endfilter"));
  if (skip("macro")) {
    const Value name = expect_name();
    return make(Op::assign, macro(name, parameters(), "endmacro"), leaf(Op::variable, name));
  }
  if (skip("generation")) {
    program_.has_generation_tags = true;
    return make(Op::generation, make(Op::scope, detached_body("endgeneration")));
  }
  if (is_in_loop_ && skip("break")) return make(Op::loop_break);
  if (is_in_loop_ && skip("continue")) return make(Op::loop_continue);
  for (const std::string_view tag :
       {"include", "import", "from", "extends", "block", "autoescape", "print"}) {
    if (at(tag)) unsupported("the tag '{}'", tag);
  }
  unexpected("a tag that can stand here");
}

Node Parser::branch() {
  Node node = make(Op::branch);
  do {
    adopt(node, tuple(false));
    skip(":");
    expect_block_end();
    adopt(node, block({"endif", "elif", "else"}));
  } while (skip("elif"));
  if (!skip("else")) {
    ++next_;
    return node;
  }
  skip(":");
  adopt(node, body("endif"));
  return node;
}

Node Parser::loop() {
  const Node target = targets(false);
  expect("in");
  Node list = tuple(false);
  Node condition = skip("if") ? make(Op::scope, target, expression()) : make(Op::scope);
  if (at("recursive")) unsupported("a recursive loop");
  skip(":");
  expect_block_end();
  const bool was_in_loop = std::exchange(is_in_loop_, true);
  Node each = make(Op::scope, target, leaf(Op::variable, Value::string("loop")), block({"endfor", "else"}));
  is_in_loop_ = was_in_loop;
  Node otherwise = is(*next_++, "else") ? make(Op::scope, detached_body("endfor")) : make(Op::scope);
  return make(Op::loop, std::move(list), std::move(each), std::move(condition), std::move(otherwise));
}

Node Parser::assignment() {
  Node target = targets(true);
  Node value = skip("=") ? tuple() : filtered_block(false, "endset");
  return make(Op::assign, std::move(value), std::move(target));
}

// The text of a block, through the filters that its tag names.
Node Parser::filtered_block(bool starts_with_filter, std::string_view end) {
  Node node = make(Op::captured);
  while (std::exchange(starts_with_filter, false) || skip("|")) node = filter(std::move(node));
  Node scope = make(Op::scope, detached_body(end));
  Node* innermost = &node;
  for (; innermost->op == Op::filter; innermost = &innermost->children.front()) {
    // jinja2 would look names up in the block's own scope.
    for (std::size_t i = 1; i < innermost->children.size(); ++i) {
      const Node& argument = innermost->children[i];
      if ((argument.op == Op::keyword ? argument.children[0] : argument).op != Op::constant)
        unsupported("a variable in the filter of a block");
    }
    innermost->size += scope.size;
    innermost->depth += scope.depth;
    innermost->holds_macro = scope.holds_macro;
  }
  adopt(*innermost, std::move(scope));
  return node;
}

Node Parser::with() {
  Node node = make(Op::with);
  Node scope = make(Op::scope);
  while (!at(Token::Kind::block_end)) {
    if (!node.children.empty()) expect(",");
    adopt(scope, targets(false));
    expect("=");
    adopt(node, expression());
  }
  adopt(scope, body("endwith"));
  adopt(node, std::move(scope));
  return node;
}

Node Parser::parameters() {
  Node scope = make(Op::scope);
  expect("(");
  while (!skip(")")) {
    if (!scope.children.empty()) expect(",");
    Node parameter = leaf(Op::parameter, expect_name());
    if (skip("=")) adopt(parameter, expression());
    adopt(scope, std::move(parameter));
  }
  return scope;
}

Node Parser::macro(Value name, Node scope, std::string_view end) {
  adopt(scope, leaf(Op::parameter, Value::string("caller")));
  adopt(scope, detached_body(end));
  Node node = make(Op::macro, std::move(scope));
  node.value = name;
  return node;
}

// The block becomes a macro, which the call gets as `caller`.
Node Parser::call_block() {
  Node scope = at("(") ? parameters() : make(Op::scope);
  Node call = expression();
  if (call.op != Op::call) invalid("a call block needs a call");
  Node caller = leaf(Op::keyword, Value::string("caller"));
  adopt(caller, macro(caller.value, std::move(scope), "endcall"));
  adopt(call, std::move(caller));
  return make(Op::print, std::move(call));
}

Node Parser::targets(bool allow_attributes) {
  const Nested nested(*this);
  Node all = make(Op::tuple);
  do {
    if (skip("(")) {
      adopt(all, targets(false));
      expect(")");
      continue;
    }
    if (!at(Token::Kind::name)) unexpected("a name");
    Node target = primary();
    if (target.op != Op::variable) invalid("cannot assign to a constant");
    if (target.name() == "loop" && is_in_loop_) invalid("cannot assign to 'loop'");
    if (allow_attributes && skip(".")) {
      target = make(Op::attribute, std::move(target));
      target.value = expect_name();
    }
    adopt(all, std::move(target));
  } while (skip(","));
  return all.children.size() == 1 ? std::move(all.children[0]) : std::move(all);
}

}  // namespace tessera::jinja
