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

// What a range says about how a baseline's logits b differ from the model's logits z. Both count from their
// own maximum in the range, so an offset between the two models costs no digits.
struct Divergence {
  double sum_log_ratio = 0;  // of exp(b - max b) * ((b - max b) - (z - max z))
  std::uint32_t best = 0;    // the id of each maximum
  std::uint32_t baseline_best = 0;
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
  void append(const PerToken& from, std::size_t token) {
    tokens.push_back(from.tokens[token]);
    top_k = from.top_k;
    candidates.insert(candidates.end(), from.top(token).begin(), from.top(token).end());
  }
  std::span<Candidate> top(std::size_t token) { return {candidates.data() + token * top_k, top_k}; }
  std::span<const Candidate> top(std::size_t token) const {
    return {candidates.data() + token * top_k, top_k};
  }
};

struct Partials : PerToken<Partial> {
  PerToken<Partial> baseline;  // these two are empty without a baseline
  std::vector<Divergence> divergences;

  void reset(std::size_t count, std::size_t k, bool has_baseline = false) {
    PerToken::reset(count, k);
    baseline.reset(has_baseline ? count : 0, k);
    divergences.assign(baseline.tokens.size(), {});
  }
};

// merge() with the lists and the baseline too: for one token, and for all.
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

struct PairedScore {
  double nll = 0;        // the baseline's, which is NaN where the model's would be
  float kl = 0;          // KL(baseline || model), in nats
  bool agrees = false;   // both have the same argmax
  bool correct = false;  // the target is the baseline's
};

struct TargetScores : PerToken<TargetScore> {
  PerToken<PairedScore> baseline;  // empty without one
};

// `partials` cover all `vocabulary` entries.
TargetScores finish(const Partials& partials, std::uint64_t vocabulary, const LossTerms& terms = {});

}  // namespace tessera
