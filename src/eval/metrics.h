// The figures of one document or record, or of many. A figure with nothing to divide by is NaN.
#pragma once

#include "eval/request.h"
#include "score/paired_totals.h"
#include "score/totals.h"

namespace tessera::eval {

// The summed loss of each sequence.
std::vector<double> sequence_losses(const ScoredRequest& scored);

// The targets that count in a run's figures, among all of a request's: those of the right choice.
struct TargetRange {
  std::size_t first;
  std::size_t count;
};
TargetRange counted_targets(const Request& request);

// How much a model got right. A count is NaN if it is not known.
struct Correct {
  double tokens = 0;
  double records = 0;  // in which every token is
  double choices = 0;
  double choices_by_character = 0;
};

class Metrics {
 public:
  ScoreTotals totals;   // of multiple choice, the right choice's tokens
  PairedTotals paired;  // the same tokens, if there is a baseline
  TextSize size;
  std::uint64_t documents = 0;
  Correct correct;
  Correct baseline_correct;

  void add(const ScoredRequest& scored);

  double bits_per_byte() const;
  double byte_perplexity() const;
  double word_perplexity() const;

  double example_perplexity() const;

  // A count of records as a share of all, and that share's standard error as lm-evaluation-harness gives it.
  double share(double count) const { return count / static_cast<double>(documents); }
  double share_stderr(double share) const;

  // That of totals.accuracy(), with records as the units, since a record's tokens are not independent.
  double accuracy_stderr() const { return accuracy_.cluster_robust_error(); }

 private:
  double nll_per(std::uint64_t count) const;

  ClusteredMean accuracy_;
};

}  // namespace tessera::eval
