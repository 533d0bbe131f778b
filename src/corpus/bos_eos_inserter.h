// Puts the BOS and EOS tokens of documents among a batch's ids.
#pragma once

#include <cstddef>

#include "base/buffer.h"
#include "corpus/token_batch.h"
#include "corpus/tokenize_corpus.h"

namespace tessera {

// Planning comes apart from moving the ids, since the plan may change once earlier batches are known.
class BosEosInserter {
 public:
  // For the encoder to fill: where each fragment's own ids end, in a batch that has no BOS or EOS yet.
  Buffer<std::size_t>& own_ends() { return own_ends_; }

  // Sets each fragment's range of ids to what it will be. `after_tokens` says that the first fragment goes on
  // with a document that has had a token, so its BOS token is behind it.
  void plan(TokenBatch& batch, const TokenizeSettings& settings, bool after_tokens);

  // Moves ids and spans to where the last plan has them.
  void insert(TokenBatch& batch) const;

 private:
  struct Sides {
    bool begin, end;
  };

  std::size_t own_begin(std::size_t i) const { return i == 0 ? 0 : own_ends_[i - 1]; }
  Sides sides_of(const TokenBatch& batch, std::size_t i) const;

  template <class T, class MakeValue>
  void insert_among(Buffer<T>& values, const TokenBatch& batch, MakeValue make) const;

  Buffer<std::size_t> own_ends_;
  TokenizeSettings settings_;
  bool after_tokens_ = false;
};

}  // namespace tessera
