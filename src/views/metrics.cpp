#include "views/metrics.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

namespace tessera::views {
namespace {

constexpr std::size_t kMaxTableCells = 2000 * 2000;

using Gram = std::array<TokenId, 4>;

std::vector<Gram> sorted_grams(Sequence ids, std::size_t order) {
  std::vector<Gram> grams(ids.size() < order ? 0 : ids.size() - order + 1);
  for (std::size_t i = 0; i < grams.size(); ++i) std::ranges::copy(ids.subspan(i, order), grams[i].begin());
  std::ranges::sort(grams);
  return grams;
}

// Clears the marks of a longest common subsequence of `a` and `b`, which begin at `offset` of theirs.
void keep_common(Sequence a, Sequence b, std::size_t offset, Changes& changes) {
  std::vector<std::uint16_t> table((a.size() + 1) * (b.size() + 1));
  // The length of the longest subsequence common to a[i..] and b[j..].
  const auto common = [&](std::size_t i, std::size_t j) -> auto& { return table[i * (b.size() + 1) + j]; };
  for (std::size_t i = a.size(); i-- > 0;) {
    for (std::size_t j = b.size(); j-- > 0;) {
      common(i, j) = a[i] == b[j] ? common(i + 1, j + 1) + 1 : std::max(common(i + 1, j), common(i, j + 1));
    }
  }
  for (std::size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (a[i] == b[j]) {
      changes.prediction[offset + i++] = false;
      changes.target[offset + j++] = false;
    } else if (common(i + 1, j) >= common(i, j + 1)) {
      ++i;
    } else {
      ++j;
    }
  }
}

}  // namespace

void Metrics::add(Sequence prediction, Sequence target) {
  ++documents_;
  matches_ += std::ranges::equal(prediction, target) ? 1 : 0;
  target_tokens_ += target.size();
  for (std::size_t order = 1; order <= kOrders; ++order) {
    const std::vector<Gram> predicted = sorted_grams(prediction, order);
    std::vector<Gram> shared;
    std::ranges::set_intersection(predicted, sorted_grams(target, order), std::back_inserter(shared));
    predicted_grams_[order - 1] += predicted.size();
    shared_grams_[order - 1] += shared.size();
    if (order == 1) {
      const std::size_t tokens = prediction.size() + target.size();
      f1_sum_ += tokens == 0 ? 1 : 2.0 * shared.size() / tokens;
    }
  }
}

double Metrics::bleu() const {
  if (documents_ == 0) return std::numeric_limits<double>::quiet_NaN();
  double log_precision = 0;
  for (std::size_t i = 0; i < kOrders; ++i) {
    if (shared_grams_[i] == 0) return 0;
    log_precision += std::log(1.0 * shared_grams_[i] / predicted_grams_[i]) / kOrders;
  }
  const double log_brevity_penalty = std::min(0.0, 1 - 1.0 * target_tokens_ / predicted_grams_[0]);
  return 100 * std::exp(log_precision + log_brevity_penalty);
}

std::optional<std::size_t> first_difference(Sequence prediction, Sequence target) {
  const auto [in_prediction, in_target] = std::ranges::mismatch(prediction, target);
  if (in_prediction == prediction.end() && in_target == target.end()) return std::nullopt;
  return in_prediction - prediction.begin();
}

Changes find_changes(Sequence prediction, Sequence target) {
  Changes changes{std::vector<bool>(prediction.size()), std::vector<bool>(target.size())};
  const std::size_t start = first_difference(prediction, target).value_or(target.size());
  Sequence a = prediction.subspan(start);
  Sequence b = target.subspan(start);
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a = a.first(a.size() - 1);
    b = b.first(b.size() - 1);
  }
  std::fill_n(changes.prediction.begin() + static_cast<std::ptrdiff_t>(start), a.size(), true);
  std::fill_n(changes.target.begin() + static_cast<std::ptrdiff_t>(start), b.size(), true);
  if (a.size() <= kMaxTableCells / std::max<std::size_t>(b.size(), 1)) keep_common(a, b, start, changes);
  return changes;
}

}  // namespace tessera::views
