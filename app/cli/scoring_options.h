// The option group that `score` and `eval` share.
#pragma once

#include "command.h"
#include "commands/report_options.h"
#include "linalg/precision.h"

namespace tessera::app {

// --precision, and under "Output": -o, --json, --per-document, --debug-file and --top-k.
void add_scoring_options(Command& command, Precision& precision, ReportOptions& options);

}  // namespace tessera::app
