// The reducer of `eval`'s records, which writes the summary and the files that were asked for.
#pragma once

#include "commands/eval/records.h"
#include "commands/job.h"
#include "eval/metrics.h"
#include "views/debug_file.h"
#include "views/summary.h"

namespace tessera {

// The fields of a document. A run's summary has those, and some that only a whole run has.
views::SummaryFields fields_of(const eval::Metrics& metrics, eval::Protocol protocol);
views::SummaryFields summary_of(const eval::Metrics& metrics, eval::Protocol protocol, std::uint64_t window);

// `fields`, followed by those that a baseline adds.
views::SummaryFields with_baseline(views::SummaryFields fields, const eval::Metrics& metrics,
                                   eval::Protocol protocol);

// The fields that a row of --per-document can have, beside those of its origin.
std::vector<std::string> names_in_rows_of_eval(std::size_t models);

void write_rows(const eval::ScoredRequest& scored, bool has_baseline, views::DebugFile& file);

// Where -o names the page of a ranking, its table or JSON goes to standard output.
ReportOptions without_page(const EvalHead& head, ReportOptions report);

// Refuses one for several models.
void check_debug_file(std::size_t models, const ReportOptions& report);

// Only a debug file reads `vocabulary`.
std::unique_ptr<Reducer> make_eval_reducer(const EvalHead& head, Vocabulary vocabulary,
                                           const ReportOptions& report, Outputs& outputs,
                                           const CommandContext& context);

}  // namespace tessera
