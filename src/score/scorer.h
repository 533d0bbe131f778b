// Tiled cross-entropy: from logits, or from hidden states and weights without the logits ever existing.
// A token's result depends neither on the other tokens nor on the number of threads.
//
//   const auto scorer = make_hidden_scorer(weights.matrix(), {}, {.precision = precision}, pool);  // once
//   const TargetScores scores = finish(scorer->score(hidden, targets), vocabulary);
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/cpu.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/threads.h"
#include "linalg/backend.h"
#include "score/partials.h"
#include "tensor/matrix_view.h"

namespace tessera {

constexpr std::uint64_t kMaxVocabulary = INT32_MAX;

// A row to score, and the id that it should predict. Rows that no target names are never read.
struct Target {
  std::uint64_t row;
  std::uint32_t id;  // below the size of the vocabulary
};

struct ScorerOptions {
  Precision precision = Precision::automatic;
  float logit_scale = 1;
  float softcap = 0;  // 0 for none

  bool sum_logits = false;  // label smoothing needs it
  bool details = false;     // rank and entropy
  std::size_t top_k = 0;

  std::size_t token_tile = 0;  // 0 fits the caches
  std::size_t vocab_tile = 0;

  // The part of the vocabulary to cover. Ids always count from the start of the whole.
  std::uint64_t first_id = 0;
  std::uint64_t end_id = kMaxVocabulary;

  Progress* progress = nullptr;  // advanced by the tokens scored
  Log* log = &Log::silent();
  CpuLevel level = cpu_level();
  std::vector<const MatmulBackend*> screens;  // for tests: in place of those that `precision` chooses

  bool adjusts_logits() const { return logit_scale != 1 || softcap != 0; }
};

// Every score() uses the whole pool, so it must not be called from inside it. It gives a result for each
// target, in order.
class Scorer {
 public:
  virtual ~Scorer() = default;
  virtual Partials score(const MatrixView& rows, std::span<const Target> targets) = 0;
};

// Scores rows of logits [N, V].
std::unique_ptr<Scorer> make_logits_scorer(const ScorerOptions& options, ThreadPool& pool);

// Scores hidden states [N, D]. `weights` [V, D] are read in place, and like `bias` ([1, V], or empty) must
// outlive the scorer. It keeps its scratch space from one call to the next, and is quickest with a thousand
// targets or more in each.
std::unique_ptr<Scorer> make_hidden_scorer(const MatrixView& weights, const MatrixView& bias,
                                           const ScorerOptions& options, ThreadPool& pool);

}  // namespace tessera
