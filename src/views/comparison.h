// The sequence-to-sequence debug file: sources, predictions and targets, decoded side by side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "views/diff.h"
#include "views/format.h"
#include "views/view.h"

namespace tessera::views {

// An id that the vocabulary lacks, such as -100 inside a sequence, shows as <-100>.
struct Pair {
  std::uint64_t doc;
  std::optional<Sequence> source;
  Sequence prediction;
  Sequence comparable;  // the prediction, with another id in place of each token that can match nothing
  Sequence target;
};

// A token's share of the decoded text. Tokens that share a character make one run.
struct TokenRun {
  std::string text;
  TokenKind kind;
  Sequence ids;
  bool changed = false;
  bool is_first_difference = false;
};

struct PairRuns {
  std::vector<TokenRun> source;
  std::vector<TokenRun> prediction;
  std::vector<TokenRun> target;
};

PairRuns runs_of(const Pair& pair, const Vocabulary& vocabulary);

void write_comparison(Format format, std::span<const Pair> pairs, std::span<const Figure> summary,
                      const ViewSetup& setup);

// The part of write_comparison() for HTML.
void write_comparison_page(std::span<const Pair> pairs, std::span<const Figure> summary,
                           const ViewSetup& setup);

}  // namespace tessera::views
