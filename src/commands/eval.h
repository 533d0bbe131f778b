// `tessera eval`: cross-entropy from text and a checkpoint. A record is a window or a question, with its
// scores.
#pragma once

#include "commands/job.h"
#include "eval/task.h"
#include "linalg/precision.h"
#include "tokenize/load.h"

namespace tessera {

struct EvalOptions {
  std::string model;
  std::string baseline;  // a model, or a file that `save_baseline` wrote
  std::string save_baseline;
  Precision precision = Precision::automatic;
  TokenizerOptions tokenizer;  // by default, the model's own
  eval::Task task;
  ReportOptions report;
};

void run_eval(EvalOptions options, const ShardOptions& sharding, const CommandContext& context);

}  // namespace tessera
