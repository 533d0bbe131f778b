// `tessera count`: tokens, documents and bytes. A record is a file, or the stretch of one that a shard read.
#pragma once

#include "commands/job.h"
#include "records/corpus.h"
#include "tokenize/load.h"

namespace tessera {

struct CountOptions {
  InputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;
  ReportOptions report;
};

// The head of a part that has the rows of --per-document. Any other has an empty one.
constexpr std::string_view kCountHasRows = "rows";

std::unique_ptr<Reducer> make_count_reducer(const ReportOptions& report, Outputs& outputs,
                                            const CommandContext& context);

}  // namespace tessera
