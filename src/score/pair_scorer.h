// Scores a model and a baseline in one tiled pass, which also gives the KL divergence between them. That is a
// small difference of large numbers, so no logit is screened. All are f32, except at Precision::bf16.
//
//   const auto scorer = make_hidden_pair_scorer({weights}, {baseline_weights}, options, pool);
//   const TargetScores scores = finish(scorer->score({hidden, targets}, {baseline_hidden, targets}), size);
#pragma once

#include "score/scorer.h"

namespace tessera {

class LogitCache;

class PairScorer {
 public:
  struct Input {
    MatrixView rows;
    std::span<const Target> targets;
  };

  virtual ~PairScorer() = default;

  // Both have the same size of vocabulary, and the same ids as targets. Their rows may differ.
  virtual Partials score(const Input& model, const Input& baseline) = 0;
};

// As for make_hidden_scorer(). The soft cap takes the place of that in the options.
struct PairedHead {
  MatrixView weights;
  MatrixView bias;
  float softcap = 0;
  bool has_z_loss = false;      // unlike probabilities, it changes when all of a token's logits move alike
  LogitCache* cache = nullptr;  // for a baseline whose states several models are compared with
};

std::unique_ptr<PairScorer> make_logits_pair_scorer(const ScorerOptions& options, ThreadPool& pool);
std::unique_ptr<PairScorer> make_hidden_pair_scorer(const PairedHead& model, const PairedHead& baseline,
                                                    const ScorerOptions& options, ThreadPool& pool);

}  // namespace tessera
