// `tessera count`: tokens, documents and bytes.
#pragma once

#include <string>
#include <vector>

#include "commands/context.h"
#include "corpus/totals.h"
#include "records/corpus.h"
#include "tokenize/load.h"

namespace tessera {

struct CountOptions {
  InputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;
  std::string output;
  bool json = false;
};

struct Counts {
  struct File {
    std::string path;  // "-" for standard input, empty for --text
    Totals totals;
    bool continues = false;  // an earlier shard has the file's start
  };
  Totals totals;
  std::vector<File> files;
};

Counts count_files(const Corpus& corpus, const CountOptions& options, const CommandContext& context);

// Writes the counts to the output, and returns them.
Counts count(const CountOptions& options, const CommandContext& context);

std::string counts_as_json(const Counts& counts);

// Columns as wc prints them: a row for each file, and a total if there are several.
std::string counts_as_table(const Counts& counts, bool with_heading);

}  // namespace tessera
