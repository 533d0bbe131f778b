#include <algorithm>
#include <utility>

#include "jinja/evaluator.h"

namespace tessera::jinja {

Evaluator::Evaluator(const Program& program, Context& context, std::span<const Entry> variables)
    : program_(program),
      context_(context),
      globals_(context.arena.allocate<Value>(program.globals.size())),
      slots_(context.arena.allocate<Value>(program.slot_count).data()) {
  std::fill_n(slots_, program.slot_count, Value::undefined(""));
  for (std::size_t i = 0; i < globals_.size(); ++i) {
    const Entry& global = program.globals[i];
    const auto given = std::find_if(variables.rbegin(), variables.rend(),
                                    [&](const Entry& each) { return each.key.text() == global.key.text(); });
    globals_[i] = given == variables.rend() ? global.value : given->value;
  }
}

void Evaluator::run() {
  try {
    const Context::Nested nested(context_, program_.root.depth);
    enter(program_.root);
    execute(program_.root.children.back());
  } catch (const TemplateError& error) {
    throw error.at_line(line_);
  }
}

void Evaluator::enter(const Node& scope) {
  for (const Binding& binding : scope.bindings) {
    slots_[binding.slot] = binding.from == Binding::From::global        ? globals_[binding.source]
                           : binding.from == Binding::From::outer_scope ? slots_[binding.source]
                                                                        : Value::undefined(binding.name);
  }
}

Evaluator::Flow Evaluator::execute(const Node& block) {
  for (const Node& node : block.children) {
    line_ = node.line;
    switch (node.op) {
      case Op::print:
        print(node.children[0]);
        break;
      case Op::assign:
        assign(node.children[1], evaluate(node.children[0]));
        break;
      case Op::branch:
        if (const Flow flow = execute_branch(node); flow != Flow::next) return flow;
        break;
      case Op::with:
        if (const Flow flow = execute_with(node); flow != Flow::next) return flow;
        break;
      case Op::loop:
        execute_loop(node);
        break;
      case Op::generation: {
        const Context::Mark start = context_.mark();
        execute_with(node);
        context_.note(start.bytes, kTemplate, Span::Kind::generation);
        break;
      }
      default:
        return node.op == Op::loop_break ? Flow::loop_break : Flow::loop_continue;
    }
  }
  return Flow::next;
}

Evaluator::Flow Evaluator::execute_branch(const Node& node) {
  const Node* const end = node.children.data() + node.children.size();
  for (const Node* at = node.children.data(); at != end; at += 2) {
    if (at + 1 == end) return execute(*at);
    line_ = at->line;
    if (test(*at)) return execute(at[1]);
  }
  return Flow::next;
}

// Assigns the node's values, if it has any, and runs its scope.
Evaluator::Flow Evaluator::execute_with(const Node& node) {
  const Node& scope = node.children.back();
  enter(scope);
  for (std::size_t i = 0; i + 1 < node.children.size(); ++i)
    assign(scope.children[i], evaluate(node.children[i]));
  return execute(scope.children.back());
}

void Evaluator::execute_loop(const Node& node) {
  const Node& body = node.children[1];
  const Node& condition = node.children[2];
  const Node& otherwise = node.children[3];
  const Value list = evaluate(node.children[0]);
  const std::span<const Value> all = iterate(context_, list);
  Loop& loop = *context_.arena.make(
      condition.children.empty()
          ? Loop{nullptr, {}, all, nullptr}
          : Loop{&condition, all, {}, context_.arena.allocate<Value>(all.size()).data()});
  Loop* const outer = std::exchange(loop_, &loop);
  // jinja2 runs `else` unless some pass has reached the end of the body.
  bool has_passed = false;
  Flow flow = Flow::next;
  for (; flow != Flow::loop_break && has_item(loop, loop.index); ++loop.index) {
    line_ = node.line;
    context_.spend(body.size);
    const Value current = loop.items[loop.index];
    loop.turn = current.is(Type::dict) ? current.origin() : kTemplate;
    enter(body);
    assign(body.children[0], current);
    slots_[body.children[1].slot] = Value::object(Type::loop, &loop);
    const Context::Mark start = context_.mark();
    flow = execute(body.children[2]);
    if (loop.turn != kTemplate) context_.note(start.bytes, loop.turn, Span::Kind::turn);
    has_passed |= flow == Flow::next;
  }
  loop_ = outer;
  if (list.is(Type::generator)) list.as<Generator>()->is_partly_read = flow == Flow::loop_break;
  if (has_passed || otherwise.children.empty()) return;
  enter(otherwise);
  execute(otherwise.children[0]);
}

bool Evaluator::has_item(Loop& loop, std::size_t index) {
  while (index >= loop.items.size() && !loop.untested.empty()) {
    const Context::Nested nested(context_, loop.condition->depth);
    const Value candidate = loop.untested.front();
    loop.untested = loop.untested.subspan(1);
    context_.spend(loop.condition->size);
    enter(*loop.condition);
    assign(loop.condition->children[0], candidate);
    if (!test(loop.condition->children[1])) continue;
    loop.room[loop.items.size()] = candidate;
    loop.items = {loop.room, loop.items.size() + 1};
  }
  return index < loop.items.size();
}

Value Evaluator::loop_attribute(Loop& loop, std::string_view name) {
  const auto index = static_cast<std::int64_t>(loop.index);
  if (name == "first") return Value::boolean(index == 0);
  if (name == "last") return Value::boolean(!has_item(loop, index + 1));
  if (name == "index0") return Value::integer(index);
  if (name == "index") return Value::integer(index + 1);
  if (name == "previtem") return index != 0 ? loop.items[index - 1] : Value::undefined(name);
  if (name == "nextitem") return has_item(loop, index + 1) ? loop.items[index + 1] : Value::undefined(name);
  if (name == "depth" || name == "depth0") return Value::integer(name == "depth");
  if (name == "cycle" || name == "changed") unsupported("loop.{}", name);
  if (name != "length" && name != "revindex" && name != "revindex0") return Value::undefined(name);
  has_item(loop, SIZE_MAX);
  const auto count = static_cast<std::int64_t>(loop.items.size());
  return Value::integer(name == "length" ? count : count - index - (name == "revindex0"));
}

void Evaluator::assign(const Node& target, Value value) {
  if (target.op == Op::variable) {
    slots_[target.slot] = value;
  } else if (target.op == Op::attribute) {
    assign_attribute(slots_[target.children[0].slot], target, value);
  } else {
    const std::span<const Value> parts = iterate(context_, value);
    if (parts.size() != target.children.size())
      invalid("cannot unpack {} values into {}", parts.size(), target.children.size());
    for (std::size_t i = 0; i < parts.size(); ++i) assign(target.children[i], parts[i]);
  }
}

void Evaluator::assign_attribute(Value object, const Node& target, Value value) {
  if (!object.is(Type::name_space)) cannot("assign to an attribute of", object);
  // These would outlive the variables that they use.
  if (value.is(Type::macro) || value.is(Type::loop))
    unsupported("keeping {} in a namespace", type_name(value));
  std::span<Entry>& entries = object.as<Namespace>()->entries;
  if (const Value* const found = look_up(context_, Value::dict(entries), target.value)) {
    *const_cast<Value*>(found) = value;
    return;
  }
  const std::span<Entry> more = context_.arena.allocate<Entry>(entries.size() + 1);
  *std::ranges::copy(entries, more.begin()).out = {target.value, value};
  entries = more;
}

// Every variable has one slot, so a macro that calls itself puts its own aside. Its first slot says if it
// runs.
Value Evaluator::call_macro(const Node& macro, const Arguments& arguments) {
  const Context::Nested nested(context_, macro.depth);
  context_.spend(macro.size);
  const std::span<Value> own(slots_ + macro.slot, macro.slot_count);
  const bool is_running = is_true(own[0]);
  if (is_running && macro.holds_macro) unsupported("recursion in a macro that holds a macro");
  const std::span<const Value> saved = is_running ? context_.arena.copy<Value>(own) : std::span<Value>();
  own[0] = Value::boolean(true);

  const Node& scope = macro.children[0];
  const std::span<const Node> parameters(scope.children.data(), scope.children.size() - 1);
  if (arguments.positional.size() >= parameters.size()) invalid("too many arguments for '{}'", macro.name());
  std::size_t keywords_used = 0;
  const auto given = [&](std::size_t i) {
    return i < arguments.positional.size()
               ? &arguments.positional[i]
               : look_up(context_, Value::dict(arguments.keywords), parameters[i].value);
  };
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Value* const value = given(i);
    slots_[parameters[i].slot] = value != nullptr ? *value : Value::undefined(parameters[i].name());
    keywords_used += value != nullptr && i >= arguments.positional.size();
  }
  if (keywords_used != arguments.keywords.size()) invalid("unexpected argument for '{}'", macro.name());
  enter(scope);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].children.empty() && given(i) == nullptr)
      slots_[parameters[i].slot] = evaluate(parameters[i].children[0]);
  }

  const std::uint32_t line = line_;
  const Context::Mark start = context_.mark();
  execute(scope.children.back());
  line_ = line;
  own[0] = Value::boolean(false);
  std::ranges::copy(saved, own.begin());
  return context_.take(start);
}

}  // namespace tessera::jinja
