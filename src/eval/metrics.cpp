#include "eval/metrics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tessera::eval {
namespace {

std::span<const TargetScore> scores_of(const ScoredRequest& scored, std::size_t sequence) {
  std::size_t first = 0;
  for (std::size_t i = 0; i < sequence; ++i) first += scored.request.sequences[i].scored.size();
  return std::span(scored.scores.tokens).subspan(first, scored.request.sequences[sequence].scored.size());
}

// The first, among equals.
std::size_t index_of_least(const std::vector<double>& values) {
  return static_cast<std::size_t>(std::ranges::min_element(values) - values.begin());
}

}  // namespace

std::vector<double> sequence_losses(const ScoredRequest& scored) {
  std::vector<double> losses;
  auto score = scored.scores.tokens.begin();
  for (const Sequence& sequence : scored.request.sequences) {
    double& loss = losses.emplace_back(0);
    for (std::size_t i = 0; i < sequence.scored.size(); ++i) loss += (score++)->nll;
  }
  return losses;
}

void Metrics::add(const ScoredRequest& scored) {
  const Request& request = scored.request;
  documents += request.ends_document;
  size.bytes += request.size.bytes;
  size.words += request.size.words;
  if (request.sequences.empty()) return;

  const std::span<const TargetScore> scores = scores_of(scored, request.label);
  for (const TargetScore& score : scores) totals.add(score);
  if (const std::vector<PairedScore>& baseline = scored.scores.baseline.tokens; !baseline.empty()) {
    const auto first = static_cast<std::size_t>(scores.data() - scored.scores.tokens.data());
    for (std::size_t i = 0; i < scores.size(); ++i) paired.add(scores[i], baseline[first + i]);
    paired.end_unit();
  }
  const auto tokens = static_cast<double>(scores.size());
  const auto correct = static_cast<double>(std::ranges::count_if(scores, &TargetScore::correct));
  greedy += correct == tokens;
  tokens_squared_ += tokens * tokens;
  tokens_by_correct_ += tokens * correct;
  correct_squared_ += correct * correct;
  if (request.protocol != Protocol::choices) return;

  std::vector<double> losses = sequence_losses(scored);
  right += index_of_least(losses) == request.label;
  for (std::size_t i = 0; i < losses.size(); ++i)
    losses[i] /= static_cast<double>(request.choice_characters[i]);
  right_by_character += index_of_least(losses) == request.label;
}

double Metrics::share_stderr(double share) const {
  return documents < 2 ? NAN : std::sqrt(share * (1 - share) / static_cast<double>(documents - 1));
}

double Metrics::accuracy_stderr() const {
  if (documents < 2) return NAN;
  const double share = totals.accuracy();
  const double squares = correct_squared_ - 2 * share * tokens_by_correct_ + share * share * tokens_squared_;
  const auto requests = static_cast<double>(documents);
  return std::sqrt(std::max(squares, 0.0) * requests / (requests - 1)) / static_cast<double>(totals.tokens);
}

double Metrics::nll_per(std::uint64_t count) const {
  return totals.tokens == 0 || count == 0 ? NAN : totals.sum_nll / static_cast<double>(count);
}

double Metrics::bits_per_byte() const { return nll_per(size.bytes) / std::numbers::ln2; }
double Metrics::byte_perplexity() const { return std::exp(nll_per(size.bytes)); }
double Metrics::word_perplexity() const { return std::exp(nll_per(size.bytes == 0 ? 0 : size.words)); }
double Metrics::example_perplexity() const { return std::exp(nll_per(documents)); }

}  // namespace tessera::eval
