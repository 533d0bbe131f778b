// Joins token files by reading their ids and writing them again, so that headers, indexes and the borders of
// --file-tokens fall as in one run.
#pragma once

#include <span>
#include <string>

#include "commands/context.h"
#include "commands/report_options.h"
#include "token_files/manifest.h"
#include "token_files/token_writer.h"

namespace tessera {

// Refuses an output whose extension promises another format than the part's.
void check_extension(const std::string& output, const Manifest& part);

// `parts` are all those of a run, in order. They decide the format, whatever `output` says.
// Of `report`, only `per_document` and `json` count.
Summary join_tokens(std::span<const Manifest> parts, TokenOutputOptions output, const ReportOptions& report,
                    Outputs& outputs, const Context& context);

}  // namespace tessera
