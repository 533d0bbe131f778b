// The first tokenizer's ids, kept in $TMPDIR so that the others can be compared with them in flat memory.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/temporary_file.h"
#include "corpus/token_batch.h"
#include "views/stats_view.h"

namespace tessera {

class Baseline {
 public:
  explicit Baseline(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  // Takes each of the first tokenizer's batches, in order.
  void record(const TokenBatch& batch);

  // Takes each batch of another tokenizer, and notes the documents that differ. Call rewind() before its
  // first.
  void compare(const TokenBatch& batch, const Vocabulary& vocabulary, views::TokenizerStats& stats);
  void rewind() { at_ = document_start_ = 0; }

 private:
  TokenId id_at(std::uint64_t position);
  void follow(const Fragment& fragment, std::span<const TokenId> rest, const Vocabulary& vocabulary,
              std::vector<views::Difference>& shown);
  views::Difference describe(std::uint64_t document, std::span<const TokenId> rest,
                             const Vocabulary& vocabulary);

  const Vocabulary& vocabulary_;
  TemporaryFile file_;
  std::uint64_t size_ = 0;  // in ids, like the other positions
  Buffer<TokenId> block_;
  std::uint64_t block_start_ = 0;

  std::uint64_t at_ = 0;
  std::uint64_t document_start_ = 0;
  bool differs_ = false;             // in an id of this document
  bool has_parted_ = false;          // in a token's text too, so that positions no longer match
  std::array<TokenId, 4> latest_{};  // the other tokenizer's ids before `at_`, in a ring
};

}  // namespace tessera
