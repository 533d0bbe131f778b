// Text to token batches, on all threads, in memory that does not grow with the input.
#pragma once

#include "base/progress.h"
#include "base/threads.h"
#include "corpus/corpus.h"
#include "corpus/token_batch.h"
#include "tokenize/load.h"

namespace tessera {

struct TokenizeSettings {
  Borders borders;
  bool spans = false;
  bool borders_on_empty = true;  // whether a document without tokens gets begin and end tokens
};

// Starts and finishes `progress`. What has come from a slow pipe is delivered without waiting for more.
void tokenize_corpus(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                     ThreadPool& pool, Progress& progress, const BatchConsumer& consumer);

}  // namespace tessera
