// Text to token batches, on all threads, in memory that does not grow with the input.
#pragma once

#include "base/context.h"
#include "corpus/conversations.h"
#include "corpus/token_batch.h"
#include "records/corpus.h"
#include "tokenize/load.h"

namespace tessera {

struct TokenizeSettings {
  BosEos bos_eos;
  bool spans = false;
  bool bos_eos_on_empty = true;  // whether a document without tokens gets BOS and EOS tokens
  bool lines = false;
  bool warns_of_unknown = false;
  const TokenizerOptions* named = nullptr;  // what the tokenizer was loaded with; conversations need that
  const Tokenizer* with_special = nullptr;  // as for Conversations
};

// Starts and finishes the progress. What has come from a slow pipe is delivered without waiting for more.
void tokenize_corpus(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                     const Context& context, const BatchConsumer& consumer);

}  // namespace tessera
