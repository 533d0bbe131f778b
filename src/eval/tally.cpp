#include "eval/tally.h"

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

// NaN, which prints as null, where there is nothing to divide by.
double per(double amount, std::uint64_t count) {
  return count == 0 ? NAN : amount / static_cast<double>(count);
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

void Tally::add(const ScoredUnit& scored) {
  const Unit& unit = scored.unit;
  documents_ += unit.ends_document;
  size_.bytes += unit.size.bytes;
  size_.words += unit.size.words;
  if (unit.passages.empty()) return;
  const std::span<const TargetScore> scores = scores_of(scored, unit.label);
  for (const TargetScore& score : scores) totals_.add(score);
  greedy_ += std::ranges::all_of(scores, &TargetScore::correct);
  if (unit.protocol == Protocol::choices) judge_choices(scored);
}

void Tally::judge_choices(const ScoredUnit& scored) {
  std::vector<double> losses = passage_losses(scored);
  right_ += index_of_least(losses) == scored.unit.label;
  for (std::size_t i = 0; i < losses.size(); ++i)
    losses[i] /= static_cast<double>(scored.unit.choice_characters[i]);
  right_by_character_ += index_of_least(losses) == scored.unit.label;
}

SummaryFields Tally::fields(Protocol protocol) const {
  SummaryFields fields = totals_.fields();
  const double nll = totals_.tokens == 0 ? NAN : totals_.sum_nll;
  const auto share = [&](std::uint64_t count) { return per(static_cast<double>(count), documents_); };
  switch (protocol) {
    case Protocol::documents:
      fields.push_back({"documents", documents_});
      fields.push_back({"bits_per_byte", per(nll, size_.bytes) / std::numbers::ln2});
      fields.push_back({"byte_perplexity", std::exp(per(nll, size_.bytes))});
      fields.push_back({"word_perplexity", std::exp(per(nll, size_.bytes == 0 ? 0 : size_.words))});
      break;
    case Protocol::continuations:
      fields.push_back({"greedy_accuracy", share(greedy_)});
      fields.push_back({"example_perplexity", std::exp(per(nll, documents_))});
      break;
    case Protocol::choices:
      fields.push_back({"choice_accuracy", share(right_)});
      fields.push_back({"choice_accuracy_norm", share(right_by_character_)});
      break;
  }
  return fields;
}

}  // namespace tessera::eval
