// The options that share a command's work among machines.
#pragma once

#include "command.h"
#include "commands/sharing.h"

namespace tessera::app {

enum class Axes : std::uint8_t { rows, rows_and_vocabulary };

// --shard and --resume; for the vocabulary, --vocab-shard and --vocab-ranks. Returns their values.
const SharingOptions& add_sharing_options(Command& command, Axes axes = Axes::rows);

}  // namespace tessera::app
