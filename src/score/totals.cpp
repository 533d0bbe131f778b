#include "score/totals.h"

namespace tessera {

// Welford's method: a sum of squares would cancel where the losses are alike.
void ScoreTotals::add(const TargetScore& score) {
  const double gap = tokens == 0 ? 0 : score.nll - mean_nll();
  squared_deviations += gap * gap * (1 / static_cast<double>(tokens + 1)) * static_cast<double>(tokens);
  ++tokens;
  correct += score.correct ? 1 : 0;
  sum_nll += score.nll;
  sum_loss += score.loss;
}

double ScoreTotals::standard_error() const {
  const auto count = static_cast<double>(tokens);
  return tokens > 1 && std::isfinite(sum_nll) ? std::sqrt(squared_deviations / (count - 1) / count) : NAN;
}

}  // namespace tessera
