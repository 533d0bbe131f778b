// Checks that the settings and the arrays of an ArrayScorer fit together.
#pragma once

#include "score/array_scorer.h"

namespace tessera {

struct Operands {
  std::uint64_t stored_vocabulary;
  std::uint64_t vocabulary;  // without padding
  MatrixView weights;        // [vocabulary, D], if there is a head
  MatrixView bias;           // [1, vocabulary], or empty
};

void check_settings(const ScoreSettings& settings);
Operands check_arrays(const ScoreBatch& batch, const OutputHead& head,
                      std::optional<std::uint64_t> vocab_size);

// The same for the batch's baseline, if it has one, which must fit the model's operands.
std::optional<Operands> check_baseline(const ScoreBatch& batch, const OutputHead& head,
                                       std::optional<std::uint64_t> vocab_size, const Operands& model);

}  // namespace tessera
