// Recursive descent over jinja2's grammar. Statements are in parse_statements.cpp, and expressions in
// parse_expressions.cpp.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "jinja/error.h"
#include "jinja/lexer.h"
#include "jinja/syntax.h"

namespace tessera::jinja {

class Parser {
 public:
  Parser(std::string_view source, Program& program)
      : program_(program), tokens_(tokenize(source, program.arena)), next_(tokens_.data()) {}

  Node parse_template();

 private:
  static constexpr std::uint32_t kMaxNesting = 100;

  class Nested {
   public:
    explicit Nested(Parser& parser) : nesting_(parser.nesting_) {
      if (++nesting_ > kMaxNesting) past_limit(kMaxNesting, "levels of nesting in the source");
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --nesting_; }

   private:
    std::uint32_t& nesting_;
  };

  static bool is(const Token& token, std::string_view word) {
    return (token.kind == Token::Kind::name || token.kind == Token::Kind::symbol) && token.text == word;
  }
  bool at(std::string_view word) const { return is(*next_, word); }
  bool at(Token::Kind kind) const { return next_->kind == kind; }
  template <class Wanted>
  bool skip(Wanted wanted) {
    if (!at(wanted)) return false;
    ++next_;
    return true;
  }
  void expect(std::string_view word);
  void expect_block_end();
  Value expect_name();
  [[noreturn]] void unexpected(std::string_view wanted) const;

  static void adopt(Node& parent, Node child);
  template <class... Children>
  Node make(Op op, Children... children) const {
    Node node{.op = op, .line = next_[next_ == tokens_.data() ? 0 : -1].line};
    (adopt(node, std::move(children)), ...);
    return node;
  }
  Node leaf(Op op, Value value) const;

  Node block(std::initializer_list<std::string_view> ends);
  Node body(std::string_view end);
  Node detached_body(std::string_view end);
  Node statement();
  Node branch();
  Node loop();
  Node assignment();
  Node with();
  Node macro(Value name, Node scope, std::string_view end);
  Node parameters();
  Node call_block();
  Node filtered_block(bool starts_with_filter, std::string_view end);
  Node targets(bool allow_attributes);

  Node tuple(bool allow_conditional = true);
  Node expression();
  Node chain(Op op, std::string_view word, Node (Parser::*operand)());
  Node disjunction();
  Node conjunction();
  Node negation();
  Node comparison();
  Node sum();
  Node concatenation();
  Node product();
  Node power();
  Node arithmetic(Arithmetic operation, Node left, Node right) const;
  Node filtered();
  Node unary();
  Node postfix(Node node);
  Node primary();
  Node subscript(Node object);
  Node filter(Node operand);
  Node test(Node operand);
  Node with_arguments(Node call);

  Program& program_;
  std::vector<Token> tokens_;
  const Token* next_;
  std::uint32_t nesting_ = 0;
  bool is_in_loop_ = false;
};

}  // namespace tessera::jinja
