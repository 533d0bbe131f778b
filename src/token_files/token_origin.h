// What made the ids of a token file. Its manifest says so, or the metadata of Parquet.
#pragma once

#include <cstdint>
#include <optional>

#include "tokenize/load.h"

namespace tessera {

struct TokenOrigin {
  // Its files have absolute paths. Without a fingerprint, nobody said which tokenizer it was.
  TokenizerOptions tokenizer;
  std::optional<std::uint64_t> fingerprint;
  std::uint64_t vocabulary_size = 0;
  BosEos bos_eos;  // those that were put around each document

  // Whether a reader would take the ids for another tokenizer's, if nothing told it.
  bool must_be_told() const;
};

// Whether the options ask for any vocabulary, if only for the default one.
bool is_chosen(const TokenizerOptions& tokenizer);

// A hash of the ordinary tokens and their ids, which stays when special tokens are added or renamed.
std::uint64_t vocabulary_fingerprint(const Vocabulary& vocabulary);

TokenOrigin origin_of(const TokenizerOptions& tokenizer, const Vocabulary& vocabulary, const BosEos& bos_eos);

}  // namespace tessera
