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

views::SummaryFields with_baseline(views::SummaryFields fields, const PairedTotals& totals) {
  constexpr double kShares[] = {0.5, 0.9, 0.99, 0.999, 1};
  const std::vector<double> quantiles = totals.kl_quantiles(kShares);
  fields.insert(fields.end(), {{"baseline_mean_nll", totals.baseline_mean_nll()},
                               {"baseline_perplexity", totals.baseline_perplexity()},
                               {"delta_nll", totals.delta_nll()},
                               {"delta_nll_stderr", totals.delta_nll_stderr()},
                               {"kl", totals.kl()},
                               {"kl_p50", quantiles[0]},
                               {"kl_p90", quantiles[1]},
                               {"kl_p99", quantiles[2]},
                               {"kl_p999", quantiles[3]},
                               {"kl_max", quantiles[4]},
                               {"top1_agreement", totals.top1_agreement()},
                               {"delta_p_rms", totals.delta_p_rms()},
                               {"kl_stderr", totals.kl_stderr()}});
  return fields;
}

DebugScores::DebugScores(std::size_t places, std::size_t top_k, bool has_baseline)
    : top_k_(top_k),
      scores_(places),
      top_(places * top_k),
      baseline_(has_baseline ? places : 0),
      baseline_top_(baseline_.size() * top_k) {}

void DebugScores::set(std::size_t place, const TargetScores& scores, std::size_t token) {
  const auto as_guess = [](Candidate candidate) { return views::Guess{candidate.id, candidate.value}; };
  const TargetScore& score = scores.tokens[token];
  scores_[place] = {static_cast<float>(score.nll), score.entropy, score.rank};
  std::ranges::transform(scores.top(token), top_.data() + place * top_k_, as_guess);
  if (baseline_.empty()) return;
  const PairedScore& paired = scores.baseline.tokens[token];
  baseline_[place] = {static_cast<float>(paired.nll), paired.kl};
  std::ranges::transform(scores.baseline.top(token), baseline_top_.data() + place * top_k_, as_guess);
}

views::DocumentPart DebugScores::put_in(views::DocumentPart part, std::size_t first) const {
  const std::size_t count = part.ids.size();
  part.scores = std::span(scores_).subspan(first, count);
  part.top = std::span(top_).subspan(first * top_k_, count * top_k_);
  if (baseline_.empty()) return part;
  part.baseline = std::span(baseline_).subspan(first, count);
  part.baseline_top = std::span(baseline_top_).subspan(first * top_k_, count * top_k_);
  return part;
}

ScoringOutputs::ScoringOutputs(const ReportOptions& options, Outputs& outputs)
    : outputs_(outputs),
      debug_path_(options.debug_file),
      json_(options.json),
      summary_(outputs.open(options.output)),
      follows_table_(options.debug_file == "-" && summary_.is_terminal() && !json_) {
  if (!options.per_document.empty()) per_document_ = &outputs.open(options.per_document);
}

void ScoringOutputs::add_document(std::uint64_t document, views::SummaryFields fields,
                                  std::string_view origin) {
  fields.insert(fields.begin(), 1, {"doc", document});
  unwritten_lines_ += views::summary_json(fields);
  if (!origin.empty()) unwritten_lines_.insert(unwritten_lines_.size() - 2, fmt::format(",{}", origin));
}

void ScoringOutputs::flush() {
  if (wants_documents()) per_document_->write(std::exchange(unwritten_lines_, {}));
}

Summary ScoringOutputs::finish(const views::SummaryFields& summary,
                               std::span<const std::string_view> leading) {
  std::vector<views::Figure> figures = views::figures_of(summary);
  if (summary_.is_terminal()) {
    std::ranges::stable_sort(
        figures, {}, [&](const views::Figure& figure) { return std::ranges::find(leading, figure.name); });
  }
  return finish_with_table(summary, views::summary_json(summary), views::summary_lines(figures, false));
}

Summary ScoringOutputs::finish_with_table(const views::SummaryFields& summary, Summary json,
                                          std::string_view table) {
  flush();
  if (debug_file_)
    debug_file_->finish(follows_table_ ? std::vector<views::Figure>() : views::figures_of(summary));
  if (follows_table_) summary_.write("\n");
  summary_.write(json_ ? std::string_view(json) : table);
  return json;
}

}  // namespace tessera
