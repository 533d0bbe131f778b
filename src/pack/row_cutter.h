// Lays documents end to end and cuts them into rows of one length, as they stream by.
#pragma once

#include <cstdint>

#include "corpus/token_batch.h"
#include "pack/settings.h"

namespace tessera::pack {

class RowCutter {
 public:
  explicit RowCutter(std::uint64_t length) : length_(length) {}

  // Replaces the batch's documents with the rows that they complete.
  void cut(TokenBatch& batch);

  // Tokens that fill no row.
  std::uint64_t remainder() const { return waiting_.ids.size(); }

  // Takes the place of every document, in order.
  void count(std::uint64_t start, std::uint64_t tokens, bool has_labels);

  // Of the documents that finish() calls split or truncated, those with labels.
  std::uint64_t split_with_labels() const {
    return split_with_labels_ - (carries_labels_ && carried_from_ == 1);
  }
  std::uint64_t truncated_with_labels() const { return carries_labels_ && carried_from_ != 0; }

  // Says what became of the documents, now that the remainder is left out.
  void finish(OutputTotals& totals) const;

 private:
  std::uint64_t length_;
  TokenBatch waiting_;
  bool has_labels_ = false;

  std::uint64_t split_ = 0;
  std::uint64_t split_with_labels_ = 0;

  // Of the row that is not yet full: the documents that begin in it, and how many earlier rows hold the one
  // that it goes on with.
  std::uint64_t begun_ = 0;
  std::uint64_t carried_from_ = 0;
  bool carries_labels_ = false;
};

}  // namespace tessera::pack
