// How scores, whole and partial, are packed into records.
#pragma once

#include "commands/report_options.h"
#include "score/partials.h"
#include "shards/packing.h"

namespace tessera::shards {

template <>
struct Members<Partial> {
  static void list(auto& each, auto& partial) {
    each(partial.sum_exp, partial.sum_weighted, partial.sum_logits, partial.max, partial.target_logit,
         partial.ahead, partial.target_leads);
  }
};

template <>
struct Members<TargetScore> {
  static void list(auto& each, auto& score) {
    each(score.nll, score.loss, score.entropy, score.rank, score.correct);
  }
};

template <>
struct Members<Divergence> {
  static void list(auto& each, auto& divergence) {
    each(divergence.sum_log_ratio, divergence.best, divergence.baseline_best);
  }
};

template <>
struct Members<PairedScore> {
  static void list(auto& each, auto& score) { each(score.nll, score.kl, score.agrees); }
};

template <>
struct Members<Candidate> {
  static void list(auto& each, auto& candidate) { each(candidate.id, candidate.value); }
};

template <class Value>
struct Members<PerToken<Value>> {
  static void list(auto& each, auto& values) { each(values.tokens, values.top_k, values.candidates); }
};

// A record stores the baseline's members apart from the rest.
template <>
struct Members<Partials> : Members<PerToken<Partial>> {};

template <>
struct Members<TargetScores> : Members<PerToken<TargetScore>> {};

// Whether there are values and lists for exactly `tokens`.
template <class Value>
bool covers(const PerToken<Value>& values, std::size_t tokens) {
  return values.tokens.size() == tokens && values.top_k <= kMaxTopK &&
         values.candidates.size() == tokens * values.top_k;
}

// The same for Partials or TargetScores, with the baseline's values too.
bool covers(const auto& values, std::size_t tokens, bool has_baseline) {
  return covers(values, tokens) && covers(values.baseline, has_baseline ? tokens : 0) &&
         (!has_baseline || values.baseline.top_k == values.top_k);
}

}  // namespace tessera::shards
