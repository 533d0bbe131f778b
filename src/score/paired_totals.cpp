#include "score/paired_totals.h"

#include <algorithm>

namespace tessera {

void PairedTotals::add(const TargetScore& score, const PairedScore& baseline) {
  const double delta_p = std::exp(-score.nll) - std::exp(-baseline.nll);
  kls_.push_back(baseline.kl);
  agreeing_ += baseline.agrees ? 1 : 0;
  sum_baseline_nll_ += baseline.nll;
  sum_squared_delta_p_ += delta_p * delta_p;
  delta_.add(score.nll - baseline.nll);
  kl_.add(baseline.kl);
}

void PairedTotals::end_cluster() {
  delta_.end_cluster();
  kl_.end_cluster();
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
