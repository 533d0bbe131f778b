#include "jobs/eval/report.h"

#include <vector>

namespace tessera::eval {

Report::Report(const EvalOptions& options, const Vocabulary& vocabulary, std::span<const std::string> inputs,
               ColorChoice color)
    : options_(options.scoring),
      protocol_(options.last_word ? Protocol::continuations : Protocol::documents) {
  refuse_overwriting_inputs(options_.output, inputs);
  summary_.emplace(options_.output);
  if (!options_.per_document.empty()) {
    refuse_overwriting_inputs(options_.per_document, inputs);
    per_document_.emplace(options_.per_document);
  }
  if (!options_.debug_file.empty()) {
    refuse_overwriting_inputs(options_.debug_file, inputs);
    debug_file_.emplace(options_.debug_file, vocabulary,
                        dump::DebugFileOptions{.title = options.model,
                                               .color = color == ColorChoice::on_terminal,
                                               .color_anywhere = color == ColorChoice::always});
  }
}

void Report::add(const ScoredUnit& scored) {
  protocol_ = scored.unit.protocol;
  all_.add(scored);
  if (debug_file_) write_rows(scored);
  if (!per_document_) return;
  document_.add(scored);
  if (scored.unit.ends_document) write_document(scored);
}

void Report::write_document(const ScoredUnit& last) {
  SummaryFields fields = std::exchange(document_, {}).fields(protocol_);
  fields.insert(fields.begin(), {"doc", last.unit.document});
  if (protocol_ == Protocol::choices) fields.push_back({"choice_nll", passage_losses(last)});
  if (protocol_ != Protocol::documents) {
    fields.push_back({"split_join", last.unit.split_join});
    fields.push_back({"truncated", last.unit.truncated});
  }
  per_document_->write(summary_json(fields));
}

void Report::write_rows(const ScoredUnit& scored) {
  const Unit& unit = scored.unit;
  std::vector<std::int64_t> ids(unit.unscored.begin(), unit.unscored.end());
  for (const Passage& passage : unit.passages)
    ids.insert(ids.end(), passage.targets().begin(), passage.targets().end());
  std::vector<dump::TokenScore> scores(unit.unscored.size());
  for (const TargetScore& score : scored.scores.tokens)
    scores.push_back({static_cast<float>(score.nll), score.entropy, score.rank});
  std::vector<dump::Guess> top(unit.unscored.size() * scored.scores.top_k);
  for (const Candidate& candidate : scored.scores.candidates) top.push_back({candidate.id, candidate.value});
  debug_file_->add({unit.document, ids, unit.spans, scores, top, unit.spans_origin});
}

void Report::finish() {
  const SummaryFields fields = all_.fields(protocol_);
  const std::string text = options_.json ? summary_json(fields) : summary_text(fields);
  // Writing can fail, so it comes before any file gets its name, unless the rows share the stream.
  const bool after_rows = options_.debug_file == "-";
  if (!after_rows) summary_->write(text);
  if (debug_file_) {
    std::vector<dump::Figure> figures;
    for (const SummaryField& field : fields) figures.push_back({std::string(field.name), value_text(field)});
    debug_file_->finish(figures);
  }
  if (after_rows) summary_->write(text);
  if (per_document_) per_document_->commit();
  summary_->commit();
}

}  // namespace tessera::eval
