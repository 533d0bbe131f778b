// `tessera score`: cross-entropy from arrays that a model wrote. A record is a ScoreBlock of one batch.
#pragma once

#include "commands/job.h"
#include "score/array_scorer.h"
#include "tokenize/load.h"

namespace tessera {

struct ScoreOptions {
  std::vector<std::string> batches;
  std::string logits;
  std::string hidden;
  std::string weights;
  std::string bias;
  std::string targets;
  std::string mask;
  std::string baseline_logits;
  std::string baseline_hidden;
  std::string baseline_weights;
  std::string baseline_bias;
  bool no_shift = false;
  ScoreSettings settings;
  ReportOptions report;
  TokenizerOptions tokenizer;
};

// The shape of each batch's targets.
using ScoreLayout = std::vector<Shape>;

}  // namespace tessera
