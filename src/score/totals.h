// Totals over scored tokens.
#pragma once

#include <cmath>
#include <cstdint>

#include "score/partials.h"

namespace tessera {

struct ScoreTotals {
  std::uint64_t tokens = 0;
  std::uint64_t correct = 0;
  double sum_nll = 0;
  double sum_loss = 0;
  double squared_deviations = 0;  // of nll from its mean

  void add(const TargetScore& score);

  // The means are NaN without tokens, and the standard error is NaN for one token or an infinite loss.
  double mean_nll() const { return sum_nll / static_cast<double>(tokens); }
  double standard_error() const;
  double perplexity() const { return std::exp(mean_nll()); }
  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(tokens); }
  double loss() const { return sum_loss / static_cast<double>(tokens); }
};

}  // namespace tessera
