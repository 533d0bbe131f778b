// One walk over a template's tree. Statements are in run_statements.cpp, and expressions in
// run_expressions.cpp.
#pragma once

#include <cstdint>
#include <span>

#include "jinja/context.h"
#include "jinja/syntax.h"

namespace tessera::jinja {

class Evaluator {
 public:
  Evaluator(const Program& program, Context& context, std::span<const Entry> variables);

  void run();

 private:
  enum class Flow : std::uint8_t { next, loop_continue, loop_break };

  // The value of `loop`. Its condition is tested no sooner than in jinja2, since the body may change the
  // result.
  struct Loop {
    const Node* condition;  // a scope, or null
    std::span<const Value> untested;
    std::span<const Value> items;  // those that have passed
    Value* room;                   // where they are kept, if there is a condition
    std::size_t index = 0;
    Origin turn = kTemplate;  // of the dict that it is at
  };

  Flow execute(const Node& block);
  Flow execute_branch(const Node& node);
  void execute_loop(const Node& node);
  Flow execute_with(const Node& node);
  void enter(const Node& scope);
  void assign(const Node& target, Value value);
  void assign_attribute(Value object, const Node& target, Value value);
  bool has_item(Loop& loop, std::size_t index);
  Value loop_attribute(Loop& loop, std::string_view name);
  Value call_macro(const Node& macro, const Arguments& arguments);

  Value evaluate(const Node& node) {
    if (node.op == Op::variable) return slots_[node.slot];
    return node.op == Op::constant ? node.value : compute(node);
  }
  Value compute(const Node& node);
  bool test(const Node& node);
  bool compare(const Node& node);
  void print(const Node& node);
  Value attribute(const Node& node, Value object);
  Value item(const Node& node);
  Value list(const Node& node);
  Value dict(const Node& node);
  Value write_sum(const Node& node);
  Value call(const Node& node);
  template <class Call>
  Value with_arguments(const Node& node, Call call);
  Arguments gather_arguments(std::span<const Node> nodes);

  const Program& program_;
  Context& context_;
  std::span<Value> globals_;
  Value* slots_;
  Loop* loop_ = nullptr;  // the innermost
  std::uint32_t line_ = 1;
};

}  // namespace tessera::jinja
