// How close predicted sequences of ids are to their targets.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tokenize/vocabulary.h"

namespace tessera::views {

using Sequence = std::span<const TokenId>;

// Each runs from 0 to 100, and is NaN before the first pair.
class Metrics {
 public:
  void add(Sequence prediction, Sequence target);

  std::uint64_t documents() const { return documents_; }
  std::uint64_t mismatches() const { return documents_ - matches_; }
  double exact_match() const { return 100.0 * matches_ / documents_; }

  // The mean of each pair's F1 over multisets of ids. Two empty sequences agree fully.
  double token_f1() const { return 100.0 * f1_sum_ / documents_; }

  // Corpus BLEU-4 without smoothing (Papineni et al., 2002).
  double bleu() const;

 private:
  static constexpr std::size_t kOrders = 4;

  std::uint64_t documents_ = 0;
  std::uint64_t matches_ = 0;
  double f1_sum_ = 0;
  std::uint64_t target_tokens_ = 0;
  std::array<std::uint64_t, kOrders> predicted_grams_{};
  std::array<std::uint64_t, kOrders> shared_grams_{};
};

// The first position at which the two differ, or at which one has ended.
std::optional<std::size_t> first_difference(Sequence prediction, Sequence target);

// For each token, whether it lies outside a longest common subsequence.
struct Changes {
  std::vector<bool> prediction;
  std::vector<bool> target;
};

// The table is quadratic: past 2,000 tokens a side, all between the common start and end counts as changed.
Changes find_changes(Sequence prediction, Sequence target);

}  // namespace tessera::views
