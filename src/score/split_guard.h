// Products of split operands keep 16 bits of each number. That is within 2e-3 nats for real models, and this
// tells when inputs are too large for it.
#pragma once

#include <span>
#include <vector>

#include "score/scorer.h"

namespace tessera {

class SplitGuard {
 public:
  // The most that is allowed of scale * |h * w|, where h and w hold each dimension's largest hidden state and
  // weight, and |x| is the Euclidean length.
  static constexpr double kMaxSize = 256;

  SplitGuard(const MatrixView& weights, const ScorerOptions& options, ThreadPool& pool);

  bool allows(const MatrixView& hidden, std::span<const Target> targets) const;

 private:
  // The largest magnitude in each column, over rows row_at(0) to row_at(count - 1).
  template <class RowAt>
  std::vector<float> peaks(const MatrixView& matrix, std::size_t count, const RowAt& row_at) const;

  CpuLevel level_;
  double scale_;
  ThreadPool& pool_;
  std::vector<float> weight_peaks_;
};

}  // namespace tessera
