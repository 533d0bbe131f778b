#include "score/partials.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tessera {
namespace {

bool comes_before(Candidate a, Candidate b) {
  return a.value > b.value || (a.value == b.value && a.id < b.id);
}

// Adds the sums of `lower`, whose maximum is not the greater, to those of `into`.
void add_sums(Partial& into, const Partial& lower) {
  if (lower.sum_exp == 0) return;
  const double gap = static_cast<double>(lower.max) - into.max;
  const double factor = std::exp(gap);
  into.sum_exp += factor * lower.sum_exp;
  into.sum_weighted += factor * (lower.sum_weighted + gap * lower.sum_exp);
}

// One token's results for one range, with a baseline.
struct PairedRange {
  PairedRange(const Partials& partials, std::size_t token)
      : model(partials.tokens[token]),
        baseline(partials.baseline.tokens[token]),
        divergence(partials.divergences[token]) {}

  // Its sum_log_ratio, as it counts from the maxima of a wider range.
  double sum_log_ratio(double max, double baseline_max) const {
    if (baseline.sum_exp == 0) return 0;
    const double gap = baseline.max - baseline_max;
    const double factor = std::exp(gap);
    if (factor == 0) return 0;
    if (model.max == kMinusInfinity) return HUGE_VAL;
    return factor * (divergence.sum_log_ratio + baseline.sum_exp * (gap - (model.max - max)));
  }

  // With p = softmax(b) and q = softmax(z), this is the sum of p * (log p - log q). Rounding can put that
  // just below 0.
  double kl() const {
    if (baseline.sum_exp == 0) return 0;
    if (model.sum_exp == 0) return HUGE_VAL;
    return std::max(divergence.sum_log_ratio / baseline.sum_exp + std::log(model.sum_exp / baseline.sum_exp),
                    0.0);
  }

  const Partial& model;
  const Partial& baseline;
  const Divergence& divergence;
};

Divergence join(const PairedRange& first, const PairedRange& next) {
  const float max = std::max(first.model.max, next.model.max);
  const float baseline_max = std::max(first.baseline.max, next.baseline.max);
  return {first.sum_log_ratio(max, baseline_max) + next.sum_log_ratio(max, baseline_max),
          (first.model.max == max ? first : next).divergence.best,
          (first.baseline.max == baseline_max ? first : next).divergence.baseline_best};
}

void merge_with_list(PerToken<Partial>& into, std::size_t token, const PerToken<Partial>& next,
                     std::size_t next_token) {
  merge(into.tokens[token], next.tokens[next_token]);
  for (const Candidate candidate : next.top(next_token)) offer(into.top(token), candidate);
}

TargetScore finish(const Partial& whole, double log_sum, std::uint64_t vocabulary, const LossTerms& terms) {
  TargetScore score{.rank = whole.ahead + 1, .correct = whole.target_leads != 0};
  if (whole.sum_exp == 0) {  // every logit is -inf
    score.nll = score.loss = HUGE_VAL;
    score.correct = false;
    return score;
  }
  const double lse = whole.max + log_sum;
  score.nll = score.loss = (static_cast<double>(whole.max) - whole.target_logit) + log_sum;
  score.entropy = static_cast<float>(log_sum - whole.sum_weighted / whole.sum_exp);
  if (const double smoothing = terms.label_smoothing; smoothing != 0) {
    // Beside a huge maximum, as in a row that is masked throughout, lse has lost the digits of log_sum.
    const double mean = whole.sum_logits / static_cast<double>(vocabulary);
    const double uniform_nll = std::abs(whole.max) < 1e6F ? lse - mean : (whole.max - mean) + log_sum;
    score.loss = smoothing * uniform_nll + (smoothing == 1 ? 0 : (1 - smoothing) * score.nll);
  }
  score.loss += terms.z_loss * lse * lse;
  return score;
}

PerToken<TargetScore> finish_each(const PerToken<Partial>& partials, std::uint64_t vocabulary,
                                  const LossTerms& terms) {
  PerToken<TargetScore> scores{{}, partials.top_k, partials.candidates};
  scores.tokens.reserve(partials.tokens.size());
  for (const Partial& whole : partials.tokens) {
    const double log_sum = std::log(whole.sum_exp);
    for (Candidate& candidate : scores.top(scores.tokens.size())) {
      if (candidate.value == kMinusInfinity) continue;
      candidate.value = static_cast<float>(static_cast<double>(candidate.value) - whole.max - log_sum);
    }
    scores.tokens.push_back(finish(whole, log_sum, vocabulary, terms));
  }
  return scores;
}

}  // namespace

void offer(std::span<Candidate> best, Candidate candidate) {
  if (best.empty() || !comes_before(candidate, best.back())) return;
  std::size_t place = best.size() - 1;
  for (; place > 0 && comes_before(candidate, best[place - 1]); --place) best[place] = best[place - 1];
  best[place] = candidate;
}

void merge(Partial& into, const Partial& next) {
  const bool next_leads = next.max > into.max;
  Partial joined = next_leads ? next : into;
  add_sums(joined, next_leads ? into : next);
  joined.sum_logits = into.sum_logits + next.sum_logits;
  joined.target_logit = std::max(into.target_logit, next.target_logit);
  joined.ahead = into.ahead + next.ahead;
  into = joined;
}

void merge(Partials& into, std::size_t token, const Partials& next, std::size_t next_token) {
  if (!next.divergences.empty()) {
    into.divergences[token] = join({into, token}, {next, next_token});
    merge_with_list(into.baseline, token, next.baseline, next_token);
  }
  merge_with_list(into, token, next, next_token);
}

void merge(Partials& into, const Partials& next) {
  for (std::size_t token = 0; token < next.tokens.size(); ++token) merge(into, token, next, token);
}

TargetScores finish(const Partials& partials, std::uint64_t vocabulary, const LossTerms& terms) {
  TargetScores scores{finish_each(partials, vocabulary, terms)};
  PerToken<TargetScore> baseline = finish_each(partials.baseline, vocabulary, {});
  scores.baseline = {{}, baseline.top_k, std::move(baseline.candidates)};
  for (std::size_t token = 0; token < baseline.tokens.size(); ++token) {
    const PairedRange whole(partials, token);
    scores.baseline.tokens.push_back({baseline.tokens[token].nll, static_cast<float>(whole.kl()),
                                      whole.divergence.best == whole.divergence.baseline_best,
                                      baseline.tokens[token].correct});
  }
  return scores;
}

}  // namespace tessera
