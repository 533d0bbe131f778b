#include "eval/metrics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tessera::eval {
namespace {

std::span<const TargetScore> scores_of(const ScoredUnit& scored, std::size_t passage) {
  std::size_t first = 0;
  for (std::size_t i = 0; i < passage; ++i) first += scored.unit.passages[i].scored;
  return std::span(scored.scores.tokens).subspan(first, scored.unit.passages[passage].scored);
}

// The first, among equals.
std::size_t index_of_least(const std::vector<double>& values) {
  return static_cast<std::size_t>(std::ranges::min_element(values) - values.begin());
}

}  // namespace

std::vector<double> passage_losses(const ScoredUnit& scored) {
  std::vector<double> losses;
  auto score = scored.scores.tokens.begin();
  for (const Passage& passage : scored.unit.passages) {
    double& loss = losses.emplace_back(0);
    for (std::size_t i = 0; i < passage.scored; ++i) loss += (score++)->nll;
  }
  return losses;
}

void Metrics::add(const ScoredUnit& scored) {
  const Unit& unit = scored.unit;
  documents += unit.ends_document;
  size.bytes += unit.size.bytes;
  size.words += unit.size.words;
  if (unit.passages.empty()) return;

  const std::span<const TargetScore> scores = scores_of(scored, unit.label);
  for (const TargetScore& score : scores) totals.add(score);
  greedy += std::ranges::all_of(scores, &TargetScore::correct);
  if (unit.protocol != Protocol::choices) return;

  std::vector<double> losses = passage_losses(scored);
  right += index_of_least(losses) == unit.label;
  for (std::size_t i = 0; i < losses.size(); ++i) losses[i] /= static_cast<double>(unit.choice_characters[i]);
  right_by_character += index_of_least(losses) == unit.label;
}

double Metrics::nll_per(std::uint64_t count) const {
  return totals.tokens == 0 || count == 0 ? NAN : totals.sum_nll / static_cast<double>(count);
}

double Metrics::bits_per_byte() const { return nll_per(size.bytes) / std::numbers::ln2; }
double Metrics::byte_perplexity() const { return std::exp(nll_per(size.bytes)); }
double Metrics::word_perplexity() const { return std::exp(nll_per(size.bytes == 0 ? 0 : size.words)); }
double Metrics::example_perplexity() const { return std::exp(nll_per(documents)); }

}  // namespace tessera::eval
