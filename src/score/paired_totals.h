// Totals over tokens that a model and a baseline both scored. A figure with nothing to divide by is NaN.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "score/clustered_mean.h"
#include "score/partials.h"

namespace tessera {

class PairedTotals {
 public:
  void add(const TargetScore& score, const PairedScore& baseline);

  // Ends a window, a record or a sequence, for the standard errors.
  void end_cluster();

  double baseline_mean_nll() const { return mean(sum_baseline_nll_); }
  double baseline_perplexity() const { return std::exp(baseline_mean_nll()); }
  double delta_nll() const { return delta_.mean(); }
  double delta_nll_stderr() const { return delta_.standard_error(); }
  double kl() const { return kl_.mean(); }
  double kl_stderr() const { return kl_.standard_error(); }
  double top1_agreement() const { return mean(static_cast<double>(agreeing_)); }
  double delta_p_rms() const { return std::sqrt(mean(sum_squared_delta_p_)); }

  // For shares from 0 to 1. They interpolate between neighbours, as NumPy's and llama-perplexity's do.
  std::vector<double> kl_quantiles(std::span<const double> shares) const;

 private:
  double mean(double sum) const { return sum / static_cast<double>(kls_.size()); }

  mutable std::deque<float> kls_;  // in no order. A deque grows without a second copy
  std::uint64_t agreeing_ = 0;
  double sum_baseline_nll_ = 0;
  double sum_squared_delta_p_ = 0;
  ClusteredMean delta_;
  ClusteredMean kl_;
};

}  // namespace tessera
