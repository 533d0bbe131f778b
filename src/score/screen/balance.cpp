#include "score/screen/balance.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

// A number between 0 and 1 that looks random, and is always the same for a key.
float fixed_uniform(std::uint64_t key) {
  return (static_cast<float>(stable_hash({reinterpret_cast<const char*>(&key), sizeof(key)}) >> 41) + 0.5F) *
         0x1p-23F;
}

}  // namespace

Balance::Balance(const MatrixView& weights, Rounding rounding, CpuLevel level)
    : kernels_(screen_kernels(level)), rounding_(rounding), centre_(round_up(weights.columns, 16)) {
  constexpr std::size_t kMaxSampled = 256;
  const std::size_t sampled = std::min(weights.rows, kMaxSampled);
  const auto count = static_cast<double>(sampled);
  std::vector<float> row(padded_depth());
  const auto read = [&](std::size_t i) {
    widen(weights.row_range(i * weights.rows / sampled, 1), row.data(), 0, level);
  };

  std::vector<double> sums(row.size());
  std::vector<double> variances(row.size());
  for (std::size_t i = 0; i < sampled; ++i) {
    read(i);
    for (std::size_t k = 0; k < row.size(); ++k) {
      sums[k] += row[k];
      variances[k] += static_cast<double>(row[k]) * row[k];
    }
  }
  for (std::size_t k = 0; k < row.size(); ++k) {
    centre_[k] = static_cast<float>(sums[k] / count);
    variances[k] = std::max(variances[k] / count - std::pow(sums[k] / count, 2), 0.0);
  }

  // A column that is constant in the sample may vary elsewhere, so no deviation is taken to be tiny.
  const double least =
      std::reduce(variances.begin(), variances.end()) / static_cast<double>(row.size()) * 0x1p-16;
  for (std::size_t k = 0; k < row.size(); ++k) {
    // Equal values would all round the same way, and their errors would add up. An uneven factor parts them.
    const double uneven = std::exp2(fixed_uniform(~k) - 0.5);
    deviations_.push_back(static_cast<float>(std::sqrt(std::max(variances[k], least)) * uneven));
    inverses_.push_back(k < weights.columns ? 1 / deviations_[k] : 0);
  }

  double squares = 0;
  for (std::size_t i = 0; i < sampled; ++i) {
    read(i);
    squares += std::pow(apply_to_weights(row.data()), 2);
  }
  typical_size_ = static_cast<float>(std::sqrt(squares / count));
}

float Balance::apply_to_weights(float* row) const {
  kernels_.balance({row, padded_depth()}, centre_.data(), inverses_.data());
  return kernels_.size({row, padded_depth()}, rounding_) / typical_size_;
}

Balance::State Balance::apply_to_state(float* state) const {
  const double offset = kernels_.dot(centre_, state);
  std::transform(deviations_.begin(), deviations_.end(), state, state, std::multiplies());
  return {offset, rounding_.error * kernels_.size({state, padded_depth()}, rounding_) * typical_size_};
}

}  // namespace tessera
