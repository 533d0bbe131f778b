#include "tokenize/bpe/whole_characters.h"

#include <algorithm>

#include "base/utf8.h"

namespace tessera {
namespace {

// The code point of a token that is one character of two or three bytes, or else 0.
char32_t lone_character(std::string_view bytes) {
  if (bytes.size() != 2 && bytes.size() != 3) return 0;
  const utf8::Char found = utf8::decode(bytes, 0);
  return found.size == bytes.size() ? found.code : 0;
}

bool is_start_of_character(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  return lead >= 0xC0 && bytes.size() < (lead < 0xE0 ? 2U : 3U);
}

bool is_end_of_character(std::string_view bytes) {
  return bytes.size() < 3 && std::ranges::all_of(bytes, utf8::is_continuation);
}

}  // namespace

WholeCharacters::WholeCharacters(const Vocabulary& tokens, const MergeTable& table)
    : table_(table), characters_(1 << 16), earliest_partial_(1 << 16, MergeTable::kNever) {
  for (TokenId id = 0; id < tokens.size(); ++id) {
    if (const char32_t code = lone_character(tokens.bytes(id)))
      characters_[code] = merged_alone(tokens.bytes(id));
  }
  table.for_each_merge([&](TokenId left_id, TokenId right_id, Priority priority) {
    const std::string_view left = tokens.bytes(left_id), right = tokens.bytes(right_id);
    if (is_end_of_character(left) || is_start_of_character(right)) {
      Priority& earliest = earliest_partial_[BytePairs::index(left.back(), right.front())];
      earliest = std::min(earliest, priority);
    }
    for (const std::string_view side : {left, right}) {
      if (Character& taken = characters_[lone_character(side)]; priority <= taken.complete) taken = {};
    }
  });
  // A byte that the vocabulary lacks is dropped, and so hides a character's true neighbour.
  for (int lacking = 0; lacking < 256; ++lacking) {
    for (int other = 0; other < 256 && table.token_of(static_cast<char>(lacking)) == MergeTable::kNoToken;
         ++other)
      earliest_partial_[BytePairs::index(lacking, other)] =
          earliest_partial_[BytePairs::index(other, lacking)] = 0;
  }
}

WholeCharacters::Character WholeCharacters::merged_alone(std::string_view bytes) const {
  std::vector<TokenId> parts;
  for (const char byte : bytes) parts.push_back(table_.token_of(byte));
  if (std::ranges::count(parts, MergeTable::kNoToken) != 0) return {};
  const auto priority_at = [&](std::size_t at) { return table_.priority(parts[at], parts[at + 1]); };
  Priority complete = 0;
  while (parts.size() > 1) {
    const std::size_t at = parts.size() == 3 && priority_at(1) < priority_at(0) ? 1 : 0;
    const Priority priority = priority_at(at);
    if (priority == MergeTable::kNever) return {};
    complete = std::max(complete, priority);
    parts[at] = table_.result(priority, parts[at], parts[at + 1]);
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(at) + 1);
  }
  return {parts.front(), complete};
}

[[gnu::flatten]] void WholeCharacters::append_symbols(std::string_view piece,
                                                      Buffer<TokenId>& symbols) const {
  const char* const text = piece.data();
  TokenId* out = symbols.room(piece.size());
  for (std::size_t at = 0; at < piece.size();) {
    const utf8::Char next = utf8::decode(piece, at);
    const std::size_t end = at + next.size;
    if (next.size == 2 || next.size == 3) {
      const auto partial_at = [&](std::size_t gap) {
        return gap == 0 || gap == piece.size()
                   ? MergeTable::kNever
                   : earliest_partial_[BytePairs::index(text[gap - 1], text[gap])];
      };
      if (const Character whole = characters_[next.code];
          whole.complete < std::min(partial_at(at), partial_at(end))) {
        *out++ = whole.token;
        at = end;
      }
    }
    for (; at < end; ++at) {
      *out = table_.token_of(text[at]);
      out += *out != MergeTable::kNoToken;
    }
  }
  symbols.set_end(out);
}

}  // namespace tessera
