#include "views/diff.h"

#include <algorithm>

namespace tessera::views {
namespace {

// Clears the marks of a longest common subsequence of `a` and `b`, which both begin at `offset`.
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

std::optional<std::size_t> first_difference(Sequence prediction, Sequence target) {
  const auto [in_prediction, in_target] = std::ranges::mismatch(prediction, target);
  if (in_prediction == prediction.end() && in_target == target.end()) return std::nullopt;
  return in_prediction - prediction.begin();
}

// The table is quadratic, so past 2,000 tokens a side everything between the common start and end counts as
// changed.
Changes find_changes(Sequence prediction, Sequence target) {
  constexpr std::size_t kMaxTableCells = 2000 * 2000;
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
