// `dump`: a readable row for each token of a text or a token file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "commands/context.h"
#include "records/corpus.h"
#include "token_files/token_format.h"
#include "tokenize/load.h"
#include "views/format.h"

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
  std::optional<TokenFormat> ids_format;
  std::optional<TokenDtype> dtype;
  std::optional<std::uint64_t> at;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;

  std::string output;
  std::optional<views::Format> format;
  std::optional<std::uint64_t> limit;
  std::optional<DocumentRange> docs;
};

void run_dump(const DumpOptions& options, const CommandContext& context);

}  // namespace tessera
