// Gives each variable a slot, by jinja2's rules. A loop's body, a macro and a captured block are scopes, and
// a branch is not. A scope that assigns to a name has its own copy, which starts with the outer scope's
// value.
#include <map>
#include <span>

#include "jinja/syntax.h"

namespace tessera::jinja {
namespace {

class Scope {
 public:
  using Globals = std::map<std::string_view, std::uint32_t>;

  Scope(Program& program, Globals& globals, const Scope* outer, bool is_in_macro)
      : program_(program), globals_(globals), outer_(outer), is_in_macro_(is_in_macro) {}

  // Inner scopes come last, since they see a variable that this one assigns further down.
  void resolve(Node& scope) {
    if (scope.children.empty()) return;
    for (Node& parameter : std::span(scope.children).first(scope.children.size() - 1)) declare(parameter);
    for (Node& child : scope.children) visit(child, false);
    for (Node& child : scope.children) finish(child);
    scope.bindings = std::move(bindings_);
  }

 private:
  const std::uint32_t* find(std::string_view name) const {
    if (const auto found = slots_.find(name); found != slots_.end()) return &found->second;
    return outer_ == nullptr ? nullptr : outer_->find(name);
  }

  void declare(const Node& target) {
    if (target.op != Op::tuple) slots_.try_emplace(target.name(), program_.slot_count++);
    for (const Node& each : target.op == Op::tuple ? target.children : std::span<const Node>()) declare(each);
  }

  void bind(std::string_view name, Binding::From from, std::uint32_t source) {
    bindings_.push_back({name, program_.slot_count, from, source});
    slots_[name] = program_.slot_count++;
  }

  void bind_to_global(std::string_view name) {
    const auto [place, is_new] = globals_.try_emplace(name, program_.globals.size());
    if (is_new) program_.globals.push_back({Value::string(name), find_function(name)});
    bind(name, Binding::From::global, place->second);
  }

  void load(const Node& variable) {
    const std::string_view name = variable.name();
    if (!slots_.contains(name) && is_in_macro_ && (name == "varargs" || name == "kwargs")) refuse(variable);
    if (find(name) != nullptr) return;
    if (name == "self") refuse(variable);
    bind_to_global(name);
  }

  [[noreturn]] static void refuse(const Node& variable) {
    throw TemplateError(TemplateError::Kind::unsupported,
                        fmt::format("'{}' is not implemented", variable.name()))
        .at_line(variable.line);
  }

  void store(Node& target, bool is_in_branch) {
    if (target.op == Op::attribute) return load(target.children[0]);
    for (Node& each : target.children) store(each, is_in_branch);
    if (target.op == Op::tuple || slots_.contains(target.name())) return;
    if (const std::uint32_t* outer = find(target.name()))
      return bind(target.name(), Binding::From::outer_scope, *outer);
    if (is_in_branch) return bind_to_global(target.name());
    bind(target.name(), Binding::From::nothing, 0);
  }

  void visit(Node& node, bool is_in_branch) {
    if (node.op == Op::scope) return;
    if (node.op == Op::variable) return load(node);
    if (node.op == Op::assign) {
      visit(node.children[0], is_in_branch);
      return store(node.children[1], is_in_branch);
    }
    for (Node& child : node.children) visit(child, is_in_branch || node.op == Op::branch);
  }

  void finish(Node& node) {
    if (node.op == Op::scope) return Scope(program_, globals_, this, is_in_macro_).resolve(node);
    if (node.op == Op::macro) {
      node.slot = program_.slot_count++;
      Scope(program_, globals_, this, true).resolve(node.children[0]);
      node.slot_count = program_.slot_count - node.slot;
      return;
    }
    if (node.op == Op::variable || node.op == Op::parameter) node.slot = *find(node.name());
    for (Node& child : node.children) finish(child);
    fold(node);
  }

  // Does once what would give the same at every rendering.
  void fold(Node& node) {
    if (node.op == Op::item && node.children[1].op == Op::constant && node.children[1].value.is_string() &&
        find_member(node.children[1].name()) == nullptr) {
      node.op = Op::attribute;
      node.value = node.children[1].value;
      node.children.pop_back();
    }
    if (node.op != Op::list && node.op != Op::tuple) return;
    ArenaList<Value> items(program_.arena, node.children.size());
    for (const Node& child : node.children) {
      if (child.op != Op::constant) return;
      items.push_back(child.value);
    }
    node.value = Value::list(items.span(), node.op == Op::list ? Type::list : Type::tuple);
    node.op = Op::constant;
    node.children.clear();
  }

  Program& program_;
  Globals& globals_;
  const Scope* outer_;
  bool is_in_macro_;
  std::map<std::string_view, std::uint32_t> slots_;
  std::vector<Binding> bindings_;
};

}  // namespace

void resolve_names(Program& program) {
  Scope::Globals globals;
  Scope(program, globals, nullptr, false).resolve(program.root);
}

}  // namespace tessera::jinja
