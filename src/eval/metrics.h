// The figures of one document or record, or of many. A figure with nothing to divide by is NaN.
#pragma once

#include "eval/request.h"
#include "score/paired_totals.h"
#include "score/totals.h"

namespace tessera::eval {

// The summed loss of each sequence.
std::vector<double> sequence_losses(const ScoredRequest& scored);

class Metrics {
 public:
  ScoreTotals totals;   // of multiple choice, the right choice's tokens
  PairedTotals paired;  // the same tokens, if there is a baseline
  TextSize size;
  std::uint64_t documents = 0;
  std::uint64_t greedy = 0;
  std::uint64_t right = 0;
  std::uint64_t right_by_character = 0;

  void add(const ScoredRequest& scored);

  double bits_per_byte() const;
  double byte_perplexity() const;
  double word_perplexity() const;

  double greedy_accuracy() const { return share(greedy); }
  double example_perplexity() const;

  double choice_accuracy() const { return share(right); }
  double choice_accuracy_norm() const { return share(right_by_character); }

  // The standard errors of those shares, as lm-evaluation-harness gives them.
  double share_stderr(double share) const;

  // That of totals.accuracy(), with records as the units, since a record's tokens are not independent.
  double accuracy_stderr() const;

 private:
  double share(std::uint64_t count) const {
    return static_cast<double>(count) / static_cast<double>(documents);
  }
  double nll_per(std::uint64_t count) const;

  // Sums over records of the products of their counts of tokens and of right guesses.
  double tokens_squared_ = 0;
  double tokens_by_correct_ = 0;
  double correct_squared_ = 0;
};

}  // namespace tessera::eval
