#include "score/screen/screened_token.h"

#include <algorithm>
#include <cmath>

namespace tessera {
namespace {

// The promise is 2e-3 nats. The rest is left for the rounding of logits to f32.
constexpr double kBudget = 1.5e-3;

// How many standard deviations must fit in the budget: when the sample's size is chosen, and afterwards, as
// the norms predict them and as the samples measure them.
constexpr double kPlannedDeviations = 11;
constexpr double kPredictedDeviations = 4;
constexpr double kMeasuredDeviations = 5;
constexpr float kMarginDeviations = 6;

constexpr double kMinSamples = 24;
constexpr double kMaxSamples = 192;
constexpr float kMaxError = 0.125F;

// The best guess is sought among this many.
constexpr std::size_t kLeaders = 8;

}  // namespace

// Rows that err more are sampled more often, which evens out what they add to the variance.
float ScreenedToken::bonus(float size) { return 2 * std::log(size); }

void ScreenedToken::reset(float error, float known_logit, std::size_t top_k) {
  error_ = error;
  margin_ = error <= kMaxError ? kMarginDeviations * error : NAN;
  const double samples = std::fmax(std::pow(kPlannedDeviations * error / kBudget, 2), kMinSamples);
  log_share_ = static_cast<float>(-std::log(4 * samples));
  sample_.reset(static_cast<std::size_t>(std::min(samples, kMaxSamples)),
                std::numeric_limits<float>::lowest());
  sample_.raise_threshold(known_logit + log_share_);
  leaders_.reset(kLeaders + top_k, kMinusInfinity);
}

void ScreenedToken::offer(std::uint32_t id, float logit, float bonus, const Hit& hit) {
  leaders_.offer({hit.upper, id, logit});
  sample_.offer({hit.priority, id, logit, hit.upper + bonus});
  // The log-sum-exp is at least any one logit.
  sample_.raise_threshold(logit + log_share_);
}

bool ScreenedToken::refine(const ExactLogit& exact, std::uint32_t target, Partial& partial,
                           std::span<Candidate> top) {
  return !std::isnan(margin_) && std::isfinite(partial.max) && correct_sums(exact, partial) &&
         find_leaders(exact, target, partial, top);
}

bool ScreenedToken::correct_sums(const ExactLogit& exact, Partial& partial) {
  const std::span<const Shortlist::Entry> sample = sample_.finish();
  const double max = partial.max;
  const double total = partial.sum_exp;
  const double threshold = std::max<double>(sample_.threshold(), max + std::log(total) + log_share_);
  double tail = total;  // of the entries that were left to chance
  double measured_variance = 0;
  for (const Shortlist::Entry& entry : sample) {
    if (entry.priority <= threshold) break;
    const double logit = exact(entry.id);
    // Taking a far larger screened term out of the sum would leave only its rounding errors.
    if (!(std::abs(logit - entry.logit) < 1)) return false;
    const double chance = noise_tail_probability(threshold - entry.log_weight);
    const double screened = std::exp(entry.logit - max);
    const double refined = std::exp(logit - max);
    const double correction = (refined - screened) / chance;
    partial.sum_exp += correction;
    partial.sum_weighted += (refined * (logit - max) - screened * (entry.logit - max)) / chance;
    measured_variance += correction * correction * (1 - chance);
    if (chance == 1) tail -= screened;
  }
  const double predicted_variance = error_ * error_ * std::exp(threshold - max) * std::max(tail, 0.0);
  return kPredictedDeviations * std::sqrt(predicted_variance) <= kBudget * total &&
         kMeasuredDeviations * std::sqrt(measured_variance) <= kBudget * total;
}

// The loss depends on the first kLeaders alone, so asking for more guesses does not change it.
bool ScreenedToken::find_leaders(const ExactLogit& exact, std::uint32_t target, Partial& partial,
                                 std::span<Candidate> top) {
  const std::span<const Shortlist::Entry> leaders = leaders_.finish();
  Candidate best[1];
  std::size_t seen = 0;
  for (; seen < leaders.size() && leaders[seen].priority >= best[0].value; ++seen) {
    if (seen + 1 == kLeaders) return false;  // too many entries tie for the lead
    tessera::offer(best, {leaders[seen].id, exact(leaders[seen].id)});
  }
  std::ranges::fill(top, Candidate());
  for (const Shortlist::Entry& entry : leaders) {
    if (top.empty() || entry.priority < top.back().value) break;
    tessera::offer(top, {entry.id, exact(entry.id)});
  }

  const double gap = static_cast<double>(partial.max) - best[0].value;
  partial.sum_weighted = std::exp(gap) * (partial.sum_weighted + gap * partial.sum_exp);
  partial.sum_exp = std::max(std::exp(gap) * partial.sum_exp, 1.0);
  partial.max = best[0].value;
  partial.target_leads = best[0].id == target ? 1 : 0;
  return std::abs(gap) < 1;
}

}  // namespace tessera
