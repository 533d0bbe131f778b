// `dump`: a readable row for each token of a text or a token file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "corpus/corpus.h"
#include "corpus/token_format.h"
#include "dump/format.h"
#include "jobs/context.h"
#include "tokenize/load.h"

namespace tessera {

// Both ends are included.
struct DocumentRange {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;

  // "A-B", "A-" or "A".
  static DocumentRange parse(std::string_view text);
};

struct DumpOptions {
  InputOptions input;
  bool ids = false;  // the input's paths are token files
  std::optional<TokenDtype> dtype;
  TokenizerOptions tokenizer;
  BorderOptions borders;

  std::string output;
  std::optional<dump::Format> format;
  std::optional<std::uint64_t> limit;
  DocumentRange docs;
};

void run_dump(const DumpOptions& options, const JobContext& context);

}  // namespace tessera
