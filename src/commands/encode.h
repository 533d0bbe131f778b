// `tessera encode`: text to token files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/context.h"
#include "corpus/totals.h"
#include "records/corpus.h"
#include "token_files/token_writer.h"
#include "tokenize/load.h"

namespace tessera {

struct EncodeOptions {
  InputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;
  TokenOutputOptions output;
};

struct EncodeResult {
  Totals totals;
  WrittenTokens written;
};

EncodeResult encode(const EncodeOptions& options, const CommandContext& context);

}  // namespace tessera
