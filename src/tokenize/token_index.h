// From a token's spelling to its id, for loaders.
#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "base/hash.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// One flat table: a node for each token, as in std::unordered_map, made up most of a large file's load time.
class TokenIndex {
 public:
  // `tokens` must outlive the index. Of two that are spelled alike, the later counts.
  explicit TokenIndex(const Vocabulary& tokens)
      : tokens_(tokens), slots_(std::bit_ceil(2 * tokens.size() + 1), kNone) {
    for (TokenId id = 0; id < tokens.size(); ++id) {
      if (!tokens.contains(id)) continue;
      TokenId& slot = slots_[slot_of(tokens.bytes(id))];
      size_ += slot == kNone;
      slot = id;
    }
  }

  // The number of distinct spellings.
  std::size_t size() const { return size_; }

  std::optional<TokenId> find(std::string_view spelling) const {
    const TokenId id = slots_[slot_of(spelling)];
    return id == kNone ? std::nullopt : std::optional(id);
  }

 private:
  static constexpr TokenId kNone = UINT32_MAX;

  std::size_t slot_of(std::string_view spelling) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = stable_hash(spelling) & mask;
    while (slots_[slot] != kNone && tokens_.bytes(slots_[slot]) != spelling) slot = (slot + 1) & mask;
    return slot;
  }

  const Vocabulary& tokens_;
  std::vector<TokenId> slots_;
  std::size_t size_ = 0;
};

}  // namespace tessera
