// `tessera merge`: from the parts of a sharded run to what one run would have given.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/context.h"
#include "commands/scoring_options.h"

namespace tessera {

struct MergeOptions {
  std::vector<std::string> inputs;  // the parts; no output may overwrite one
  ScoringOptions outputs;           // precision and top_k were settled by the shards
  std::string per_token;
  std::string tokenizer;  // for a debug file, if it is not where the shards found it
  bool force = false;

  // Of all the parts together, once they are found: a head cannot be right that claims more than fits.
  std::uint64_t part_bytes = UINT64_MAX;
};

void run_merge(const MergeOptions& options, const CommandContext& context);

}  // namespace tessera
