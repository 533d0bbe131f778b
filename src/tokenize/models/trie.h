// The tokens that a text starts with, found a character at a time.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// One hash table of edges. A node is its slot, whose 64 bits hold its parent, its character and its token.
// Unlike a double array, it is built in one quick pass, which matters with 250,000 tokens.
class Trie {
 public:
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;
  static constexpr Node kNoNode = UINT32_MAX;
  static constexpr TokenId kNoToken = (1U << 21) - 1;

  // Of the tokens of kind `text` that are UTF-8. Of two that are spelled alike, the later counts.
  explicit Trie(const Vocabulary& tokens);

  Node child(Node parent, char32_t code) const {
    const Node slot = slot_of(edge(parent, code));
    return slots_[slot] == kEmpty ? kNoNode : slot;
  }

  // kNoToken for a node that only begins tokens.
  TokenId token(Node node) const { return slots_[node] & kNoToken; }

 private:
  static constexpr std::uint64_t kEmpty = 0;
  static constexpr int kMaxSlotBits = 22;

  static std::uint64_t edge(Node parent, char32_t code) { return std::uint64_t{parent} << 21 | (code + 1); }

  // The slot that holds the edge, or else the empty one where it belongs.
  Node slot_of(std::uint64_t wanted) const {
    auto slot = static_cast<Node>(wanted * 0x9E3779B97F4A7C15 >> (64 - slot_bits_));
    while (slots_[slot] >> 21 != wanted && slots_[slot] != kEmpty) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  bool try_to_fill(const Vocabulary& tokens);

  Buffer<std::uint64_t> slots_;
  int slot_bits_;
};

}  // namespace tessera
