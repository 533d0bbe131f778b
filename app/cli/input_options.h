// Option groups that say what to read, shared by the commands that read text or token files.
#pragma once

#include "command.h"
#include "records/corpus.h"
#include "token_files/token_format.h"

namespace tessera::app {

// FILE..., --text, --lines, --separator, --jsonl, --field, --strip, --binary, --invalid-utf8, --bad-records.
void add_input_options(Command& command, InputOptions& options);

// -f/--format, naming a token file's format.
void add_token_format_option(Command& command, std::optional<TokenFormat>& format, std::string_view help);

// --dtype.
void add_dtype_option(Command& command, std::optional<TokenDtype>& dtype);

}  // namespace tessera::app
