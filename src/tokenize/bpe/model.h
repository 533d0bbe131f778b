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

std::unique_ptr<Tokenizer> make_bpe_tokenizer(BpeModel model, std::unique_ptr<Splitter> splitter,
                                              CpuLevel level = cpu_level());

}  // namespace tessera
