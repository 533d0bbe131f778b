// The option group that `score` and `eval` share.
#pragma once

#include "command.h"
#include "commands/scoring_options.h"

namespace tessera::app {

// --precision, and under "Output": -o, --json, --per-document, --debug-file and --top-k.
void add_scoring_options(Command& command, ScoringOptions& options);

}  // namespace tessera::app
