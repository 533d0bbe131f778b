// A byte-level BPE, and the Tokenizer that runs it.
#pragma once

#include <memory>
#include <vector>

#include "base/cpu.h"
#include "tokenize/bpe/merge_table.h"
#include "tokenize/split/splitter.h"
#include "tokenize/tokenizer.h"

namespace tessera {

struct BpeModel {
  Vocabulary vocabulary;
  MergeTable merges;

  // Tokens that their own bytes do not merge into, but that stand for a piece equal to them: tiktoken always
  // looks a piece up first, and Hugging Face's tokenizers does with `ignore_merges`.
  std::vector<TokenId> unmerged_tokens;
};

// Fills in the rest of a model whose ids are tiktoken's ranks.
void derive_merges_from_ranks(BpeModel& model);

// Adds those of `candidates` that belong in `unmerged_tokens`.
void find_unmerged_tokens(BpeModel& model, std::span<const TokenId> candidates);

std::unique_ptr<Tokenizer> make_bpe_tokenizer(BpeModel model, std::unique_ptr<Splitter> splitter,
                                              CpuLevel level = cpu_level());

}  // namespace tessera
