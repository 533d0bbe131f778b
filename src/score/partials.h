// The one partial result: what a range of the vocabulary says about a token. Tiles, threads and shards all
// join through merge(), in the order of their ranges, and finish() turns the whole into a score.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace tessera {

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

// As it stands, the result for an empty range. Among equal logits the lowest id comes first, as in argmax.
struct Partial {
  double sum_exp = 0;       // of exp(z - max)
  double sum_weighted = 0;  // of exp(z - max) * (z - max), for entropy
  double sum_logits = 0;    // for label smoothing
  float max = kMinusInfinity;
  float target_logit = kMinusInfinity;  // stays so in a range without the target
  std::uint32_t ahead = 0;              // entries that come before the target, for rank
  std::uint32_t target_leads = 0;       // 1 if the target comes first in the range
};

// One of the best entries. Lists are sorted, and end in unused places where the range is short.
struct Candidate {
  static constexpr std::uint32_t kUnused = UINT32_MAX;
  std::uint32_t id = kUnused;
  float value = kMinusInfinity;  // a logit; after finish(), a log-probability
};

// Puts `candidate` in its place in a list, if it is good enough.
void offer(std::span<Candidate> best, Candidate candidate);

// Joins the result for the next range of the vocabulary to `into`.
void merge(Partial& into, const Partial& next);

// A value and a list of the `top_k` best entries for each of some tokens.
template <class Value>
struct PerToken {
  std::vector<Value> tokens;
  std::size_t top_k = 0;
  std::vector<Candidate> candidates;

  void reset(std::size_t count, std::size_t k) {
    tokens.assign(count, {});
    top_k = k;
    candidates.assign(count * k, {});
  }
  std::span<Candidate> top(std::size_t token) { return {candidates.data() + token * top_k, top_k}; }
  std::span<const Candidate> top(std::size_t token) const {
    return {candidates.data() + token * top_k, top_k};
  }
};

using Partials = PerToken<Partial>;

// merge() with the lists too: for one token, and for all.
void merge(Partials& into, std::size_t token, const Partials& next, std::size_t next_token);
void merge(Partials& into, const Partials& next);

struct LossTerms {
  double z_loss = 0;
  double label_smoothing = 0;
};

struct TargetScore {
  double nll = 0;  // NaN if the logits held NaN or +inf: the caller names the place
  double loss = 0;
  float entropy = 0;       // these two only with ScorerOptions::details
  std::uint32_t rank = 0;  // from 1
  bool correct = false;    // the target is the argmax
};

using TargetScores = PerToken<TargetScore>;

// `partials` cover all `vocabulary` entries.
TargetScores finish(const Partials& partials, std::uint64_t vocabulary, const LossTerms& terms = {});

}  // namespace tessera
