// Joins token files by reading their ids and writing them again, so that headers, indexes and the borders of
// --file-tokens fall as in one run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cluster/manifest.h"
#include "corpus/token_writer.h"
#include "corpus/totals.h"
#include "jobs/context.h"

namespace tessera::sharing {

// Lists the files that were written. The label is left to the caller.
cluster::Manifest manifest_of(const WrittenTokens& written, const Totals& totals);

// Refuses an output whose extension promises another format than the part's.
void check_extension(const std::string& output, const cluster::Manifest& part);

// `parts` are all those of a run, in order. Returns the manifest of the whole.
cluster::Manifest join_tokens(std::span<const cluster::Manifest> parts, const std::string& output, bool force,
                              std::vector<std::string> inputs, const JobContext& context);

}  // namespace tessera::sharing
