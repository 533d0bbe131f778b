// `tessera encode`: text to token files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "corpus/corpus.h"
#include "corpus/token_writer.h"
#include "corpus/totals.h"
#include "jobs/context.h"
#include "tokenize/load.h"

namespace tessera {

struct EncodeOptions {
  InputOptions input;
  TokenizerOptions tokenizer;
  BorderOptions borders;
  TokenOutputOptions output;
};

struct EncodeResult {
  Totals totals;
  WrittenTokens written;
};

EncodeResult encode(const EncodeOptions& options, const JobContext& context);

}  // namespace tessera
