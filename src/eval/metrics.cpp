#include "eval/metrics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tessera::eval {
namespace {

template <class Score>
std::vector<double> losses_of(const Request& request, const std::vector<Score>& scores) {
  std::vector<double> losses;
  auto score = scores.begin();
  for (const Sequence& sequence : request.sequences) {
    double& loss = losses.emplace_back(0);
    for (std::size_t i = 0; i < sequence.scored.size(); ++i) loss += (score++)->nll;
  }
  return losses;
}

// The first, among equals.
std::size_t index_of_least(const std::vector<double>& values) {
  return static_cast<std::size_t>(std::ranges::min_element(values) - values.begin());
}

// `tokens` of the right sequence were the first guess.
void add_correct(Correct& into, const Request& request, double tokens, std::vector<double> losses) {
  into.tokens += tokens;
  into.records += std::floor(tokens / static_cast<double>(request.sequences[request.label].scored.size()));
  if (request.protocol != Protocol::choices) return;
  into.choices += index_of_least(losses) == request.label;
  for (std::size_t i = 0; i < losses.size(); ++i)
    losses[i] /= static_cast<double>(request.choice_characters[i]);
  into.choices_by_character += index_of_least(losses) == request.label;
}

}  // namespace

std::vector<double> sequence_losses(const ScoredRequest& scored) {
  return losses_of(scored.request, scored.scores.tokens);
}

TargetRange counted_targets(const Request& request) {
  std::size_t first = 0;
  for (std::size_t i = 0; i < request.label; ++i) first += request.sequences[i].scored.size();
  return {first, request.sequences[request.label].scored.size()};
}

void Metrics::add(const ScoredRequest& scored) {
  const Request& request = scored.request;
  documents += request.ends_document;
  size.bytes += request.size.bytes;
  size.words += request.size.words;
  if (request.sequences.empty()) return;

  const auto [first, count] = counted_targets(request);
  const std::span<const TargetScore> scores = std::span(scored.scores.tokens).subspan(first, count);
  for (const TargetScore& score : scores) {
    totals.add(score);
    accuracy_.add(score.correct ? 1 : 0);
  }
  accuracy_.end_cluster();
  const auto right = static_cast<double>(std::ranges::count_if(scores, &TargetScore::correct));
  add_correct(correct, request, right, sequence_losses(scored));

  const std::vector<PairedScore>& baseline = scored.scores.baseline.tokens;
  if (baseline.empty()) return;
  double baseline_right = 0;
  for (std::size_t i = first; i < first + count; ++i) {
    paired.add(scored.scores.tokens[i], baseline[i]);
    baseline_right += scored.baseline_correct.empty() ? NAN : static_cast<float>(scored.baseline_correct[i]);
  }
  paired.end_cluster();
  add_correct(baseline_correct, request, baseline_right, losses_of(request, baseline));
}

double Metrics::share_stderr(double share) const {
  return documents < 2 ? NAN : std::sqrt(share * (1 - share) / static_cast<double>(documents - 1));
}

double Metrics::nll_per(std::uint64_t count) const {
  return totals.tokens == 0 || count == 0 ? NAN : totals.sum_nll / static_cast<double>(count);
}

double Metrics::bits_per_byte() const { return nll_per(size.bytes) / std::numbers::ln2; }
double Metrics::byte_perplexity() const { return std::exp(nll_per(size.bytes)); }
double Metrics::word_perplexity() const { return std::exp(nll_per(size.bytes == 0 ? 0 : size.words)); }
double Metrics::example_perplexity() const { return std::exp(nll_per(documents)); }

}  // namespace tessera::eval
