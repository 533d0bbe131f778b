// From a token's spelling to its id, for loaders.
#pragma once

#include <bit>
#include <optional>

#include "base/hash.h"
#include "base/memory.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// One flat table: a node for each token, as in std::unordered_map, made up most of a large file's load time.
class TokenIndex {
 public:
  // `tokens` must outlive the index. Of two that are spelled alike, the later counts.
  explicit TokenIndex(const Vocabulary& tokens)
      : tokens_(tokens),
        mask_(std::bit_ceil(tokens.size() * 3 / 2 + 1) - 1),
        slots_((mask_ + 1) * sizeof(Slot), Memory::Fill::zeros) {
    for (TokenId id = 0; id < tokens.size(); ++id) {
      if (!tokens.contains(id)) continue;
      const std::uint64_t hash = stable_hash(tokens.bytes(id));
      Slot& slot = slots_.as<Slot>()[slot_of(tokens.bytes(id), hash)];
      size_ += slot.check == 0;
      has_twins_ |= slot.check != 0;
      slot = {check_of(hash), id};
    }
  }

  // The number of distinct spellings.
  std::size_t size() const { return size_; }

  std::optional<TokenId> find(std::string_view spelling) const {
    const Slot slot = slots_.as<Slot>()[slot_of(spelling, stable_hash(spelling))];
    return slot.check == 0 ? std::nullopt : std::optional(slot.id);
  }

  // Whether find() would give `id` for the two parts joined. A right guess saves a look-up. It may say no in
  // vain.
  bool is_surely(TokenId id, std::string_view left, std::string_view right) const {
    if (has_twins_ || !tokens_.contains(id)) return false;
    const std::string_view spelling = tokens_.bytes(id);
    return spelling.size() == left.size() + right.size() && spelling.starts_with(left) &&
           spelling.ends_with(right);
  }

 private:
  // A part of the hash spares nearly every look at another token's spelling. It is 0 in a free slot.
  struct Slot {
    std::uint32_t check;
    TokenId id;
  };

  static std::uint32_t check_of(std::uint64_t hash) { return hash >> 32 | 1; }

  std::size_t slot_of(std::string_view spelling, std::uint64_t hash) const {
    for (std::size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const Slot slot = slots_.as<Slot>()[at];
      if (slot.check == 0 || (slot.check == check_of(hash) && tokens_.bytes(slot.id) == spelling)) return at;
    }
  }

  const Vocabulary& tokens_;
  std::size_t mask_;
  Memory slots_;
  std::size_t size_ = 0;
  bool has_twins_ = false;  // tokens that are spelled alike
};

}  // namespace tessera
