// Lists of ids as people and programs write them: 1 2 3, [1, 2, 3], tensor([1, 2, 3], device='cuda:0').
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tessera {

// Appends the ids of one list, which may be empty. Returns false if `text` is anything else, such as words,
// fractions, unbalanced brackets or the "..." of a shortened print.
bool parse_id_list(std::string_view text, std::vector<std::int64_t>& ids);

// The parts of such lists, for readers that stream them.
struct IdSymbol {
  enum class Kind : std::uint8_t { id, open_list, close_list, open_call, close_call, line_end, end, bad };
  Kind kind;
  std::int64_t id = 0;
  bool is_tuple = false;  // of an `open_call` that has no name before it
};

// Removes the next symbol from `text`, with the spaces, commas and keyword arguments before it. A bad one
// stays at the front.
IdSymbol take_id_symbol(std::string_view& text);

}  // namespace tessera
