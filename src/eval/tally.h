// The figures of one document or record, or of many.
#pragma once

#include <cstdint>
#include <vector>

#include "eval/unit.h"
#include "score/summary.h"

namespace tessera::eval {

// The summed loss of each passage.
std::vector<double> passage_losses(const ScoredUnit& scored);

class Tally {
 public:
  void add(const ScoredUnit& scored);

  // Those of `score`, then the protocol's own.
  SummaryFields fields(Protocol protocol) const;

 private:
  void judge_choices(const ScoredUnit& scored);

  ScoreTotals totals_;  // of multiple choice, the right choice's tokens
  TextSize size_;
  std::uint64_t documents_ = 0;
  std::uint64_t greedy_ = 0;
  std::uint64_t right_ = 0;
  std::uint64_t right_by_character_ = 0;
};

}  // namespace tessera::eval
