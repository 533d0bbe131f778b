// `tessera merge`: from the parts of a sharded run to what one run would have given.
#pragma once

#include "commands/job.h"
#include "corpus/labels.h"

namespace tessera {

struct MergeOptions {
  Paths inputs;
  ReportOptions report;
  std::string tokenizer;  // for a debug file, if it is not where the shards found it
  bool force = false;
  std::string mask_path;
  TrainOn train_on = TrainOn::assistant;
  bool ignore_times = false;
};

Summary run_merge(const MergeOptions& options, const CommandContext& context);

}  // namespace tessera
