// Joins token files by reading their ids and writing them again, so that headers, indexes and the borders of
// --file-tokens fall as in one run.
#pragma once

#include <span>
#include <string>

#include "commands/context.h"
#include "token_files/manifest.h"
#include "token_files/token_writer.h"

namespace tessera {

Totals totals_of(std::span<const Manifest> parts);

// Refuses an output whose extension promises another format than the part's.
void check_extension(const std::string& output, const Manifest& part);

// `parts` are all those of a run, in order. They decide the format, whatever `output` says.
void join_tokens(std::span<const Manifest> parts, TokenOutputOptions output, Outputs& outputs,
                 const Context& context);

// Writes the rows of --per-document, once join_tokens() has checked the parts.
void join_rows(std::span<const Manifest> parts, OutputFile& output);

}  // namespace tessera
