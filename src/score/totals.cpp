#include "score/totals.h"

namespace tessera {

void ScoreTotals::add(const TargetScore& score) {
  add(ScoreTotals{
      .tokens = 1, .correct = score.correct ? 1U : 0U, .sum_nll = score.nll, .sum_loss = score.loss});
}

void ScoreTotals::add(const ScoreTotals& other) {
  // Deviations are pooled about the two means: a sum of squares would cancel where the losses are alike.
  if (tokens != 0 && other.tokens != 0) {
    const double gap = other.mean_nll() - mean_nll();
    const double share = static_cast<double>(other.tokens) / static_cast<double>(tokens + other.tokens);
    squared_deviations += gap * gap * share * static_cast<double>(tokens);
  }
  squared_deviations += other.squared_deviations;
  tokens += other.tokens;
  correct += other.correct;
  sum_nll += other.sum_nll;
  sum_loss += other.sum_loss;
}

double ScoreTotals::standard_error() const {
  const auto count = static_cast<double>(tokens);
  return tokens > 1 && std::isfinite(sum_nll) ? std::sqrt(squared_deviations / (count - 1) / count) : NAN;
}

}  // namespace tessera
