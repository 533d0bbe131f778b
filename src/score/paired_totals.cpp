#include "score/paired_totals.h"

#include <algorithm>
#include <utility>

namespace tessera {

void PairedTotals::add(const TargetScore& score, const PairedScore& baseline) {
  const double delta = score.nll - baseline.nll;
  const double delta_p = std::exp(-score.nll) - std::exp(-baseline.nll);
  kls_.push_back(baseline.kl);
  agreeing_ += baseline.agrees ? 1 : 0;
  sum_baseline_nll_ += baseline.nll;
  sum_delta_ += delta;
  sum_kl_ += baseline.kl;
  sum_squared_delta_p_ += delta_p * delta_p;
  ++unit_tokens_;
  unit_delta_ += delta;
}

void PairedTotals::end_unit() {
  if (unit_tokens_ == 0) return;
  const auto tokens = static_cast<double>(std::exchange(unit_tokens_, 0));
  const double gap = std::exchange(unit_delta_, 0) / tokens - weighted_mean_;
  const double share = tokens * tokens / (weight_ + tokens * tokens);
  squared_deviations_ += gap * gap * share * weight_;
  weighted_mean_ += gap * share;
  weight_ += tokens * tokens;
  ++units_;
}

// The cluster-robust error of a mean. Where the units are equally long, it is the standard deviation of their
// means over the square root of their number.
double PairedTotals::delta_nll_stderr() const {
  if (units_ < 2 || !std::isfinite(sum_delta_)) return NAN;
  const double gap = weighted_mean_ - delta_nll();
  const auto units = static_cast<double>(units_);
  return mean(std::sqrt((squared_deviations_ + weight_ * gap * gap) * units / (units - 1)));
}

std::vector<double> PairedTotals::kl_quantiles(std::span<const double> shares) const {
  std::vector<double> quantiles(shares.size(), NAN);
  for (std::size_t i = 0; i < shares.size() && !kls_.empty(); ++i) {
    const double place = shares[i] * static_cast<double>(kls_.size() - 1);
    const double fraction = place - std::floor(place);
    const auto below = kls_.begin() + static_cast<std::ptrdiff_t>(place);
    std::nth_element(kls_.begin(), below, kls_.end());
    const double low = *below;
    const double high = fraction == 0 ? low : *std::min_element(below + 1, kls_.end());
    quantiles[i] = high == low ? low : low + fraction * (high - low);
  }
  return quantiles;
}

}  // namespace tessera
