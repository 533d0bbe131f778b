#include "score/split_guard.h"

#include <cmath>

#include "base/shard.h"
#include "linalg/widen.h"
#include "score/kernels.h"

namespace tessera {

template <class RowAt>
std::vector<float> SplitGuard::peaks(const MatrixView& matrix, std::size_t count, const RowAt& row_at) const {
  const LogitKernels& kernels = logit_kernels(level_);
  std::vector<std::vector<float>> parts(pool_.size(), std::vector<float>(matrix.columns));
  pool_.run([&](std::size_t worker) {
    const Shard part{worker, parts.size()};
    std::vector<float> row(matrix.columns);
    for (std::size_t i = part.begin(count), end = part.end(count); i < end; ++i) {
      widen(matrix.row_range(row_at(i), 1), row.data(), 0, level_);
      kernels.raise_peaks(parts[worker], row.data());
    }
  });
  for (const std::vector<float>& part : parts) kernels.raise_peaks(parts[0], part.data());
  return parts[0];
}

SplitGuard::SplitGuard(const MatrixView& weights, const ScorerOptions& options, ThreadPool& pool)
    : level_(options.level),
      scale_(options.logit_scale),
      pool_(pool),
      weight_peaks_(peaks(weights, weights.rows, [](std::size_t i) { return i; })) {}

bool SplitGuard::allows(const MatrixView& hidden, std::span<const Target> targets) const {
  const std::vector<float> hidden_peaks =
      peaks(hidden, targets.size(), [&](std::size_t i) { return targets[i].row; });
  double squares = 0;
  for (std::size_t i = 0; i < hidden_peaks.size(); ++i) {
    const double term = static_cast<double>(hidden_peaks[i]) * weight_peaks_[i];
    squares += term * term;
  }
  return scale_ * std::sqrt(squares) <= kMaxSize;
}

}  // namespace tessera
