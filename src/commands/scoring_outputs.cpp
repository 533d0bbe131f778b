#include "commands/scoring_outputs.h"

#include <algorithm>
#include <utility>

namespace tessera {

views::SummaryFields fields_of(const ScoreTotals& totals) {
  return {{"tokens", totals.tokens},
          {"sum_nll", totals.sum_nll},
          {"mean_nll", totals.mean_nll()},
          {"stderr", totals.standard_error()},
          {"perplexity", totals.perplexity()},
          {"accuracy", totals.accuracy()},
          {"loss", totals.loss()}};
}

ScoringOutputs::ScoringOutputs(const ReportOptions& options, Outputs& outputs, const Vocabulary* vocabulary,
                               const views::DebugFileOptions& view)
    : json_(options.json), summary_(outputs.open(options.output)) {
  if (!options.per_document.empty()) per_document_ = &outputs.open(options.per_document);
  if (!options.debug_file.empty()) debug_file_.emplace(outputs, options.debug_file, *vocabulary, view);
}

void ScoringOutputs::add_document(std::uint64_t document, views::SummaryFields fields,
                                  std::string_view origin) {
  fields.insert(fields.begin(), views::SummaryField{"doc", document});
  unwritten_lines_ += views::summary_json(fields);
  if (!origin.empty()) unwritten_lines_.insert(unwritten_lines_.size() - 2, fmt::format(",{}", origin));
}

void ScoringOutputs::flush() {
  if (wants_documents()) per_document_->write(std::exchange(unwritten_lines_, {}));
}

void ScoringOutputs::finish(const views::SummaryFields& summary, std::span<const std::string_view> leading) {
  flush();
  std::vector<views::Figure> figures = views::figures_of(summary);
  if (debug_file_) debug_file_->finish(figures);
  if (summary_.is_terminal()) {
    std::ranges::stable_sort(
        figures, {}, [&](const views::Figure& figure) { return std::ranges::find(leading, figure.name); });
  }
  summary_.write(json_ ? views::summary_json(summary) : views::summary_lines(figures, false));
}

}  // namespace tessera
