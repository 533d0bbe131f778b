// The options that split a command's work into shards.
#pragma once

#include "command.h"
#include "commands/job.h"

namespace tessera::app {

enum class Axes : std::uint8_t { rows, rows_and_vocabulary };

// --shard and --resume; for the vocabulary, --vocab-shard and --vocab-ranks. Returns their values.
const ShardOptions& add_shard_options(Command& command, Axes axes = Axes::rows);

}  // namespace tessera::app
