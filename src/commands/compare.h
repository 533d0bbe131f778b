// `compare`: predictions beside their targets, decoded, with metrics.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "commands/context.h"
#include "token_files/token_reader.h"
#include "tokenize/load.h"
#include "views/format.h"

namespace tessera {

struct CompareOptions {
  std::string predictions;
  std::string targets;
  std::string sources;      // may be empty
  TokenInputOptions input;  // how to read all three
  bool skip_special = false;
  TokenizerOptions tokenizer;

  std::string output;
  std::optional<views::Format> format;
  bool mismatches = false;
  bool json = false;
};

void run_compare(const CompareOptions& options, const CommandContext& context);

}  // namespace tessera
