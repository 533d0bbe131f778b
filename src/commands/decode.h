// `tessera decode`: token files to text.
#pragma once

#include <string>

#include "commands/context.h"
#include "commands/unknown_ids.h"
#include "token_files/token_reader.h"
#include "tokenize/load.h"

namespace tessera {

struct DecodeOptions {
  TokenInputOptions input;
  TokenizerOptions tokenizer;
  std::string output;
  bool lines = false;
  bool jsonl = false;
  bool skip_special = false;
  UnknownIds unknown_ids = UnknownIds::error;
};

}  // namespace tessera
