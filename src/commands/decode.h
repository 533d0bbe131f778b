// `tessera decode`: token files to text.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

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

// Copies a TSV, CSV or JSONL file with some of its columns turned from ids into text. `columns` holds names
// or numbers from 1, with commas between.
void decode_columns(std::string_view columns, DecodeOptions options, const CommandContext& context);

// Its work on the file's text, whose content tells the format. Every byte outside those cells is copied.
void rewrite_columns(std::string_view file, const std::vector<std::string>& columns,
                     const DecodeOptions& options, const Vocabulary& vocabulary,
                     const std::function<void(std::string_view)>& write);

}  // namespace tessera
