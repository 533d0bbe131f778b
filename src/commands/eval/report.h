// The records of `eval`, and their reducer, which writes the summary and the files that were asked for.
#pragma once

#include "commands/fingerprints.h"
#include "commands/job.h"
#include "eval/metrics.h"
#include "views/summary.h"

namespace tessera {

struct EvalHead {
  std::string model;
  bool last_word = false;
  TokenizerOptions tokenizer;
  std::uint32_t vocabulary = 0;  // the model's
  bool has_details = false;
  std::uint64_t window = 0;  // 0 in a part of version 1
  std::string baseline;      // empty for none
};

template <>
struct shards::Members<EvalHead> {
  static void list(auto& each, auto& head) {
    each(head.model, head.last_word, head.tokenizer, head.vocabulary, head.has_details);
    each(head.window, head.tokenizer.special, head.baseline);
  }
};

// The fields of a document. A run's summary has those, and some that only a whole run has.
views::SummaryFields fields_of(const eval::Metrics& metrics, eval::Protocol protocol);
views::SummaryFields summary_of(const eval::Metrics& metrics, eval::Protocol protocol, std::uint64_t window);

// The fields that a row of --per-document can have, beside those of its origin.
std::vector<std::string> names_in_rows_of_eval();

std::string record_of(eval::ScoredRequest scored);

// Only a debug file reads `vocabulary`.
std::unique_ptr<Reducer> make_eval_reducer(const EvalHead& head, Vocabulary vocabulary,
                                           const ReportOptions& report, Outputs& outputs,
                                           const CommandContext& context);

}  // namespace tessera
