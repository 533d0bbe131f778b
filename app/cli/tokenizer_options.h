// Option groups that choose a tokenizer, shared by the commands that need one.
#pragma once

#include "command.h"
#include "tokenize/load.h"

namespace tessera::app {

// -t, --pattern, --dict, --allow-special, and stage one.
void add_tokenizer_options(Command& command, TokenizerOptions& options);

// --bos, --eos, --bos-id and --eos-id.
void add_bos_eos_options(Command& command, BosEosOptions& options);

}  // namespace tessera::app
