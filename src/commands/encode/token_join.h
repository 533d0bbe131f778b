// Joins token files by reading their ids and writing them again, so that headers, indexes and the borders of
// --file-tokens fall as in one run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/context.h"
#include "shards/manifest.h"
#include "token_files/token_writer.h"

namespace tessera {

shards::Manifest manifest_of(const WrittenTokens& written, const Totals& totals,
                             const shards::PartLabel& label, const OutputFile* rows = nullptr);

Totals totals_of(std::span<const shards::Manifest> parts);

// Refuses an output whose extension promises another format than the part's.
void check_extension(const std::string& output, const shards::Manifest& part);

// `parts` are all those of a run, in order.
WrittenTokens join_tokens(std::span<const shards::Manifest> parts, const std::string& output, bool force,
                          Outputs& outputs, const Context& context);

// Writes the rows of --per-document, once join_tokens() has checked the parts.
void join_rows(std::span<const shards::Manifest> parts, OutputFile& output);

}  // namespace tessera
