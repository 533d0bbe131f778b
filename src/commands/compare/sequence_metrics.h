// How close predicted sequences of ids are to their targets.
#pragma once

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
};

SequenceMetrics measure_sequences(const Sequences& predictions, const Sequences& targets);

}  // namespace tessera
