#include "token_files/id_list.h"

#include <algorithm>
#include <charconv>

namespace tessera {
namespace {

using Kind = IdSymbol::Kind;

constexpr std::string_view kWordEnds = " \t\r\n,[]()";

bool is_blank(char c) { return c == ' ' || c == ',' || c == '\t'; }

// What PyTorch and NumPy print before a parenthesis.
bool is_constructor(std::string_view word) {
  return word == "tensor" || word == "torch.tensor" || word == "array" || word == "np.array" ||
         word.starts_with("np.int") || word.starts_with("np.uint");
}

IdSymbol take_one(std::string_view& text, Kind kind) {
  text.remove_prefix(1);
  return {kind};
}

}  // namespace

IdSymbol take_id_symbol(std::string_view& text) {
  for (bool is_call = false;;) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    if (text.empty()) return {Kind::end};
    if (text.front() == '\r') {
      const std::size_t after = std::min(text.find_first_not_of('\r'), text.size());
      text.remove_prefix(text.substr(after).starts_with('\n') ? after : after - 1);
      return take_one(text, Kind::line_end);
    }
    if (text.front() == '\n') return take_one(text, Kind::line_end);
    if (text.front() == '[') return take_one(text, Kind::open_list);
    if (text.front() == ']') return take_one(text, Kind::close_list);
    if (text.front() == '(') return {take_one(text, Kind::open_call).kind, 0, !is_call};
    if (text.front() == ')') return take_one(text, Kind::close_call);

    std::int64_t id = 0;
    const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), id);
    if (problem == std::errc()) {
      const std::string_view rest = text.substr(stop - text.data());
      if (!rest.empty() && kWordEnds.find(rest.front()) == std::string_view::npos) return {Kind::bad};
      text = rest;
      return {Kind::id, id};
    }
    const std::string_view word = text.substr(0, text.find_first_of(kWordEnds));
    is_call = is_constructor(word) && text.substr(word.size()).starts_with('(');
    if (!is_call && !word.starts_with("dtype=") && !word.starts_with("device=")) return {Kind::bad};
    text.remove_prefix(word.size());
  }
}

bool parse_id_list(std::string_view text, std::vector<std::int64_t>& ids) {
  std::int64_t lists = 0;
  std::int64_t calls = 0;
  while (std::min(lists, calls) >= 0) {
    const IdSymbol symbol = take_id_symbol(text);
    if (symbol.kind == Kind::bad) return false;
    if (symbol.kind == Kind::end) return lists == 0 && calls == 0;
    if (symbol.kind == Kind::id) ids.push_back(symbol.id);
    lists += (symbol.kind == Kind::open_list) - (symbol.kind == Kind::close_list);
    calls += (symbol.kind == Kind::open_call) - (symbol.kind == Kind::close_call);
  }
  return false;
}

}  // namespace tessera
