// `tessera count`: tokens, documents and bytes. A record is a file, or the stretch of one that a shard read.
#pragma once

#include "commands/job.h"
#include "corpus/token_batch.h"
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

// What --json prints, given the totals of a run, or of each of the corpus's files.
Summary summary_of(const Totals& totals);
Summary summary_of_files(const Corpus& corpus, std::span<const Totals> totals);

std::unique_ptr<Reducer> make_count_reducer(const ReportOptions& report, Outputs& outputs,
                                            const CommandContext& context);

}  // namespace tessera
