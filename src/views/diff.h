// Where two sequences of ids differ.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tokenize/vocabulary.h"

namespace tessera::views {

using Sequence = std::span<const TokenId>;

// The first position at which the two differ, or at which one has ended.
std::optional<std::size_t> first_difference(Sequence prediction, Sequence target);

// For each token, whether it lies outside a longest common subsequence.
struct Changes {
  std::vector<bool> prediction;
  std::vector<bool> target;
};

Changes find_changes(Sequence prediction, Sequence target);

}  // namespace tessera::views
