// Totals over tokens that a model and a baseline both scored. A figure with nothing to divide by is NaN.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "score/partials.h"

namespace tessera {

class PairedTotals {
 public:
  void add(const TargetScore& score, const PairedScore& baseline);

  // Ends a window or a sequence. Its tokens are not independent, so these are the standard error's units.
  void end_unit();

  double baseline_mean_nll() const { return mean(sum_baseline_nll_); }
  double baseline_perplexity() const { return std::exp(baseline_mean_nll()); }
  double delta_nll() const { return mean(sum_delta_); }
  double delta_nll_stderr() const;
  double kl() const { return mean(sum_kl_); }
  double top1_agreement() const { return mean(static_cast<double>(agreeing_)); }
  double delta_p_rms() const { return std::sqrt(mean(sum_squared_delta_p_)); }

  // For shares from 0 to 1. They interpolate between neighbours, as NumPy's and llama-perplexity's do.
  std::vector<double> kl_quantiles(std::span<const double> shares) const;

 private:
  double mean(double sum) const { return sum / static_cast<double>(kls_.size()); }

  mutable std::deque<float> kls_;  // in no order. A deque grows without a second copy
  std::uint64_t agreeing_ = 0;
  double sum_baseline_nll_ = 0;
  double sum_delta_ = 0;
  double sum_kl_ = 0;
  double sum_squared_delta_p_ = 0;

  std::uint64_t unit_tokens_ = 0;
  double unit_delta_ = 0;

  // Welford's sums over the units' mean deltas, each weighted by the square of its count of tokens.
  std::uint64_t units_ = 0;
  double weight_ = 0;
  double weighted_mean_ = 0;
  double squared_deviations_ = 0;
};

}  // namespace tessera
