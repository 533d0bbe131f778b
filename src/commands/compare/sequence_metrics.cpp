#include "commands/compare/sequence_metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

namespace tessera {
namespace {

constexpr std::size_t kMaxOrder = 4;
using Ngram = std::array<TokenId, kMaxOrder>;

std::vector<Ngram> sorted_ngrams(std::span<const TokenId> ids, std::size_t order) {
  std::vector<Ngram> ngrams(ids.size() < order ? 0 : ids.size() - order + 1);
  for (std::size_t i = 0; i < ngrams.size(); ++i) std::ranges::copy(ids.subspan(i, order), ngrams[i].begin());
  std::ranges::sort(ngrams);
  return ngrams;
}

}  // namespace

std::uint64_t count_of(TokenId id, const Sequences& sequences) {
  std::uint64_t count = 0;
  for (const std::vector<TokenId>& ids : sequences) count += std::ranges::count(ids, id);
  return count;
}

Sequences with_unmatched_unknowns(Sequences predictions, std::optional<TokenId> unknown) {
  constexpr TokenId kUnmatched = INT32_MAX;
  if (!unknown) return predictions;
  for (std::vector<TokenId>& ids : predictions) std::ranges::replace(ids, *unknown, kUnmatched);
  return predictions;
}

SequenceMetrics measure_sequences(const Sequences& predictions, const Sequences& targets) {
  std::array<double, kMaxOrder> predicted{}, matched{};
  double f1_sum = 0, target_tokens = 0;
  std::size_t matches = 0;
  for (std::size_t doc = 0; doc < targets.size(); ++doc) {
    matches += predictions[doc] == targets[doc];
    target_tokens += targets[doc].size();
    const std::size_t tokens = predictions[doc].size() + targets[doc].size();
    for (std::size_t order = 1; order <= kMaxOrder; ++order) {
      const std::vector<Ngram> ngrams = sorted_ngrams(predictions[doc], order);
      std::vector<Ngram> common;
      std::ranges::set_intersection(ngrams, sorted_ngrams(targets[doc], order), std::back_inserter(common));
      predicted[order - 1] += ngrams.size();
      matched[order - 1] += common.size();
      if (order == 1) f1_sum += tokens == 0 ? 1 : 2.0 * common.size() / tokens;
    }
  }
  double log_precision = 0;
  for (std::size_t i = 0; i < kMaxOrder; ++i)
    log_precision += std::log(matched[i] / predicted[i]) / kMaxOrder;
  const double log_brevity_penalty = std::min(0.0, 1 - target_tokens / predicted[0]);
  const bool lacks_an_order = !targets.empty() && std::ranges::count(matched, 0) != 0;
  return {targets.size(), targets.size() - matches, 100.0 * matches / targets.size(),
          100.0 * f1_sum / targets.size(),
          lacks_an_order ? 0 : 100 * std::exp(log_precision + log_brevity_penalty)};
}

}  // namespace tessera
