// What the command line cannot reach: shards of the vocabulary, some of them empty.
#include "score/scorer.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "base/shard.h"
#include "support/catch.h"
#include "support/random_matrix.h"

using namespace tessera;
using test::RandomMatrix;

namespace {

constexpr std::size_t kTokens = 45;
constexpr std::size_t kDepth = 20;
constexpr std::size_t kVocabulary = 45;

// Every entry is some token's target, so every edge of a shard is one.
struct Problem {
  explicit Problem(unsigned seed) : random(seed) {
    for (std::uint32_t token = 0; token < kTokens; ++token) {
      targets.push_back({token, token});
      for (std::size_t id = 0; id < kVocabulary; ++id) {
        double sum = 0;
        for (std::size_t k = 0; k < kDepth; ++k) sum += hidden.view.at(token, k) * weights.view.at(id, k);
        logits.push_back(static_cast<float>(sum));
      }
    }
  }

  Partials from_hidden(const ScorerOptions& options) {
    return make_hidden_scorer(weights.view, {}, options, pool)->score(hidden.view, targets);
  }
  Partials from_logits(const ScorerOptions& options) {
    return make_logits_scorer(options, pool)
        ->score(MatrixView::of(logits.data(), kTokens, kVocabulary, kVocabulary), targets);
  }

  void check(const Partials& partials, double tolerance) const {
    const TargetScores scores = finish(partials, kVocabulary);
    for (std::size_t token = 0; token < kTokens; ++token) {
      const std::span row(&logits[token * kVocabulary], kVocabulary);
      double sum = 0;
      double weighted = 0;
      for (const double z : row) {
        sum += std::exp(z);
        weighted += std::exp(z) * z;
      }
      const TargetScore& score = scores.tokens[token];
      CHECK(std::abs(score.nll - (std::log(sum) - row[token])) < tolerance);
      CHECK(std::abs(score.entropy - (std::log(sum) - weighted / sum)) < tolerance);
      CHECK(score.rank == 1 + std::count_if(row.begin(), row.end(), [&](float z) { return z > row[token]; }));
      CHECK(score.correct == (score.rank == 1));
      CHECK(scores.top(token)[0].id == std::max_element(row.begin(), row.end()) - row.begin());
    }
  }

  std::mt19937 random;
  RandomMatrix hidden{kTokens, kDepth, random};
  RandomMatrix weights{kVocabulary, kDepth, random};
  std::vector<Target> targets;
  std::vector<float> logits;
  ThreadPool pool{2};
};

}  // namespace

TEST_CASE("shards of the vocabulary merge to the whole, even empty ones") {
  for (const CpuLevel level : runnable_cpu_levels()) {
    for (const std::uint64_t count : {1, 2, 3, 7, 50}) {
      Problem problem(count);
      for (const auto score : {&Problem::from_hidden, &Problem::from_logits}) {
        Partials whole;
        whole.reset(kTokens, 2);
        for (Shard shard{0, count}; shard.index < count; ++shard.index) {
          merge(whole, (problem.*score)({.precision = Precision::f32,
                                         .details = true,
                                         .top_k = 2,
                                         .first_id = shard.begin(kVocabulary),
                                         .end_id = shard.end(kVocabulary),
                                         .level = level}));
        }
        problem.check(whole, 1e-5);
      }
    }
  }
}
