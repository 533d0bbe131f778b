// Scores one batch of a program's own arrays.
#pragma once

#include "score/array_scorer.h"
#include "score/totals.h"

namespace tessera {

struct ArrayScores {
  std::vector<float> nll;  // for each target; 0 where it does not count
  ScoreTotals totals;
};

ArrayScores score_arrays(const ScoreBatch& batch, const OutputHead& head, const ScoreSettings& settings,
                         const Context& context);

}  // namespace tessera
