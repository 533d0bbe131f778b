// How close predicted sequences of ids are to their targets.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tokenize/vocabulary.h"

namespace tessera {

using Sequences = std::vector<std::vector<TokenId>>;

// Each score runs from 0 to 100, and is NaN if there are no sequences.
struct SequenceMetrics {
  std::size_t documents = 0;
  std::size_t mismatches = 0;
  double exact_match = 0;
  double token_f1 = 0;  // the mean of each pair's F1 over multisets of ids; two empty sequences agree fully
  double bleu = 0;      // corpus BLEU-4 without smoothing (Papineni et al., 2002)
  std::optional<std::uint64_t> unknown_tokens;  // on both sides, if the tokenizer has such a token
};

std::uint64_t count_of(TokenId id, const Sequences& sequences);

// Two unknown tokens may stand for any two texts, so a prediction's becomes an id that no target has.
Sequences with_unmatched_unknowns(Sequences predictions, std::optional<TokenId> unknown);

SequenceMetrics measure_sequences(const Sequences& predictions, const Sequences& targets);

}  // namespace tessera
