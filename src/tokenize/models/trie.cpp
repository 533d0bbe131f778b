#include "tokenize/models/trie.h"

#include <bit>

#include "base/error.h"
#include "base/utf8.h"

namespace tessera {

// Real vocabularies have about two nodes for each token.
Trie::Trie(const Vocabulary& tokens)
    : slot_bits_(std::min<int>(std::bit_width(4 * tokens.size() + 16), kMaxSlotBits)) {
  if (tokens.size() >= kNoToken) fail("a model may have {} tokens; check the file", kNoToken - 1);
  while (!try_to_fill(tokens)) {
    if (++slot_bits_ > kMaxSlotBits)
      fail("the tokens have over {} distinct beginnings; check the file", 3 << (kMaxSlotBits - 2));
  }
}

bool Trie::try_to_fill(const Vocabulary& tokens) {
  slots_.resize(std::size_t{1} << slot_bits_);
  std::ranges::fill(slots_, kEmpty);
  slots_[kRoot] = kNoToken;
  std::size_t room = slots_.size() / 4 * 3;
  for (TokenId id = 0; id < tokens.size(); ++id) {
    const std::string_view text = tokens.bytes(id);
    if (tokens.kind(id) != TokenKind::text || text.empty() || utf8::find_invalid(text) != text.npos) continue;
    Node node = kRoot;
    for (std::size_t at = 0; at < text.size();) {
      const utf8::Char next = utf8::decode(text, at);
      const std::uint64_t wanted = edge(node, next.code);
      at += next.size;
      node = slot_of(wanted);
      if (slots_[node] != kEmpty) continue;
      if (room-- == 0) return false;
      slots_[node] = wanted << 21 | kNoToken;
    }
    slots_[node] = slots_[node] >> 21 << 21 | id;
  }
  return true;
}

}  // namespace tessera
