// `stats`: how well each of several tokenizers suits a corpus.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/context.h"
#include "records/corpus.h"
#include "tokenize/load.h"

namespace tessera {

struct StatsOptions {
  InputOptions input;
  std::vector<std::string> names;  // of the tokenizers; none means GPT-2's
  TokenizerOptions tokenizer;      // for all of them, but for its name
  BosEosOptions bos_eos;
  std::optional<std::uint64_t> over;
  std::string output;
  bool json = false;
};

void run_stats(const StatsOptions& options, const CommandContext& context);

}  // namespace tessera
