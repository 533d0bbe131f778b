// `vocab`: look tokens up by id or by text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/context.h"
#include "tokenize/load.h"
#include "views/format.h"

namespace tessera {

struct VocabOptions {
  std::vector<std::int64_t> ids;  // none means all
  std::optional<std::string> grep;
  TokenizerOptions tokenizer;
  std::string output;
  std::optional<views::Format> format;
};

void run_vocab(const VocabOptions& options, const CommandContext& context);

}  // namespace tessera
