// `decode --columns`: copies a TSV, CSV or JSONL file with some of its columns turned from ids into text.
#pragma once

#include <string_view>

#include "commands/context.h"
#include "commands/decode.h"

namespace tessera {

// `columns` holds names or numbers, with commas between.
void decode_columns(std::string_view columns, const DecodeOptions& options, const CommandContext& context);

}  // namespace tessera
