// A compiled template: a tree in which every name has been resolved to a slot or a function.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "jinja/arena.h"
#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/value.h"

namespace tessera::jinja {

// The comments list each kind's children.
enum class Op : std::uint8_t {
  constant,
  variable,
  list,         // items
  tuple,        // items
  dict,         // keys and values in turn
  attribute,    // object
  item,         // object, index
  slice,        // object, start, stop, step
  negate,       // operand
  positive,     // operand
  logical_not,  // operand
  logical_and,  // operands
  logical_or,   // operands
  add,          // operands
  concatenate,  // operands
  arithmetic,   // left, right
  compare,      // operands, each but the first with its relation to the one before
  conditional,  // condition, value, other value
  call,         // callee, arguments
  filter,       // operand, arguments. Tests are filters that give a boolean
  keyword,      // value
  spread,       // the list of *list
  spread_dict,  // the dict of **dict
  captured,     // scope. Its value is what the scope writes
  macro,        // scope, whose parameters hold their defaults
  parameter,    // perhaps a default

  block,       // statements
  scope,       // parameters or targets, then a block or an expression
  print,       // value
  branch,      // conditions and blocks in turn, then perhaps the block of else
  loop,        // list, scope of the body, scope of the condition, scope of else. The last two may be empty
  assign,      // value, target
  with,        // values, scope
  generation,  // scope
  loop_break,
  loop_continue
};

// How a scope's variable starts out.
struct Binding {
  enum class From : std::uint8_t { nothing, outer_scope, global };
  std::string_view name;
  std::uint32_t slot;
  From from;
  std::uint32_t source;
};

struct Node {
  Op op;
  Relation relation = Relation::equal;
  Arithmetic arithmetic = Arithmetic::subtract;
  std::uint32_t line = 0;
  std::uint32_t slot = 0;  // of a variable. For a macro, the first of its own
  // A constant's value. For other nodes, the name of the variable, attribute, filter, keyword or macro.
  Value value = Value::none();
  std::vector<Node> children;
  const Member* member = nullptr;  // what Python's own types have under an attribute's name
  Builtin builtin = nullptr;       // of a filter

  std::vector<Binding> bindings;  // of a scope
  std::uint32_t slot_count = 0;   // of a macro
  bool holds_macro = false;

  // Of the tree below. The evaluator charges them to its limits for each loop and call, not at every node.
  std::uint32_t size = 1;
  std::uint32_t depth = 1;

  std::string_view name() const { return value.text(); }
};

struct Program {
  Arena arena;  // for the text of names and constants
  Node root;    // a scope
  std::uint32_t slot_count = 0;
  std::vector<Entry> globals;  // the names that the template looks up, with the engine's own values for them
  std::vector<std::string_view> strings;  // its string constants
  bool has_generation_tags = false;
};

// The two steps of compiling.
void parse(std::string_view source, Program& program);
void resolve_names(Program& program);

}  // namespace tessera::jinja
