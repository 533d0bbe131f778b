// Lets byte-level BPE start from whole characters, which in Chinese saves two merges of every three.
//
// A character's bytes merge into its token by some priority p. Starting from that token changes no result if
// every merge that takes the token, or takes a part of the character together with a neighbour, comes after
// p.
#pragma once

#include <string_view>
#include <vector>

#include "tokenize/bpe/merge_table.h"

namespace tessera {

class WholeCharacters {
 public:
  // `table` must outlive this.
  WholeCharacters(const Vocabulary& tokens, const MergeTable& table);

  // Appends tokens that merge into what the bytes of `piece` merge into.
  void append_symbols(std::string_view piece, Buffer<TokenId>& symbols) const;

 private:
  struct Character {
    TokenId token = MergeTable::kNoToken;
    Priority complete = MergeTable::kNever;  // kNever where it must start as bytes
  };

  Character merged_alone(std::string_view bytes) const;

  const MergeTable& table_;
  std::vector<Character> characters_;  // by code point, up to U+FFFF
  // For two bytes, the earliest merge between them that takes a part of a character.
  std::vector<Priority> earliest_partial_;
};

}  // namespace tessera
