#include "commands/eval/report.h"

#include <utility>
#include <vector>

namespace tessera::eval {

Report::Report(const EvalOptions& options, const Vocabulary& vocabulary, InputPaths inputs, ColorChoice color)
    : outputs_(options.scoring, inputs, {options.model, &vocabulary, color}),
      protocol_(options.last_word ? Protocol::continuations : Protocol::documents) {}

void Report::add(const ScoredUnit& scored) {
  protocol_ = scored.unit.protocol;
  all_.add(scored);
  if (outputs_.debug_file() != nullptr) write_rows(scored);
  if (!outputs_.wants_documents()) return;
  document_.add(scored);
  if (scored.unit.ends_document) write_document(scored);
}

void Report::write_document(const ScoredUnit& last) {
  SummaryFields fields = std::exchange(document_, {}).fields(protocol_);
  if (protocol_ == Protocol::choices) fields.push_back({"choice_nll", passage_losses(last)});
  if (protocol_ != Protocol::documents) {
    fields.push_back({"split_join", last.unit.split_join});
    fields.push_back({"truncated", last.unit.truncated});
  }
  outputs_.add_document(last.unit.document, std::move(fields));
  outputs_.flush();
}

void Report::write_rows(const ScoredUnit& scored) {
  const Unit& unit = scored.unit;
  std::vector<std::int64_t> ids(unit.unscored.begin(), unit.unscored.end());
  for (const Passage& passage : unit.passages)
    ids.insert(ids.end(), passage.targets().begin(), passage.targets().end());
  std::vector<views::TokenScore> scores(unit.unscored.size());
  for (const TargetScore& score : scored.scores.tokens)
    scores.push_back({static_cast<float>(score.nll), score.entropy, score.rank});
  std::vector<views::Guess> top(unit.unscored.size() * scored.scores.top_k);
  for (const Candidate& candidate : scored.scores.candidates) top.push_back({candidate.id, candidate.value});
  outputs_.debug_file()->add({unit.document, ids, unit.spans, scores, top, unit.spans_origin});
}

}  // namespace tessera::eval
