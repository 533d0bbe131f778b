// `eval`: cross-entropy from text and a checkpoint. The job has three steps, each in eval/:
//
//   input ─ plan ─ units ─ runner ─ scored units ─ report ─ summary, --per-document, --debug-file
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "commands/context.h"
#include "commands/scoring_options.h"
#include "records/corpus.h"
#include "token_files/token_format.h"
#include "tokenize/load.h"

namespace tessera {

struct EvalOptions {
  std::string model;
  TokenizerOptions tokenizer;  // by default, the model's own
  std::optional<std::uint64_t> bos_id;

  InputOptions input;
  bool ids = false;  // the input's paths are token files
  std::optional<TokenFormat> format;
  std::optional<TokenDtype> dtype;

  std::optional<std::uint64_t> window;
  std::optional<std::uint64_t> stride;
  bool last_word = false;
  std::string choice_delimiter = " ";

  ScoringOptions scoring;
};

void run_eval(const EvalOptions& options, const CommandContext& context);

}  // namespace tessera
