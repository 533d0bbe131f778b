// `eval`: cross-entropy from text and a checkpoint. The job has three steps, each in eval/:
//
//   input ─ plan ─ units ─ runner ─ scored units ─ report ─ summary, --per-document, --debug-file
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "corpus/corpus.h"
#include "corpus/token_format.h"
#include "jobs/context.h"
#include "jobs/scoring_options.h"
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

void run_eval(const EvalOptions& options, const JobContext& context);

}  // namespace tessera
