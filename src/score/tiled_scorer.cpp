#include "score/tiled_scorer.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxSpans = 256;
constexpr std::size_t kMaxResultBytes = 16 << 20;
constexpr std::size_t kEnoughTasks = 1024;
constexpr std::size_t kMaxVocabTile = 1 << 16;

bool leads(const MatrixView& logits, std::size_t place, float max) {
  if (static_cast<float>(logits.at(0, place)) != max) return false;
  for (std::size_t i = 0; i < place; ++i) {
    if (static_cast<float>(logits.at(0, i)) == max) return false;
  }
  return true;
}

}  // namespace

Partials TiledScorer::score(const MatrixView& rows, std::span<const Target> targets) {
  Partials results;
  results.reset(targets.size(), options_.top_k);
  const std::size_t first_id = options_.first_id;
  const std::size_t end_id = std::min<std::size_t>(options_.end_id, vocabulary(rows));
  if (targets.empty() || first_id >= end_id) return results;

  const TilePlan wanted = plan(rows, targets.size());
  const std::size_t entries = end_id - first_id;
  const std::size_t vocab_tile = std::min({wanted.vocab_tile, entries, kMaxVocabTile});
  const std::size_t span = round_up(std::max(wanted.least_span, divide_up(entries, kMaxSpans)), vocab_tile);
  const std::size_t spans = divide_up(entries, span);
  const std::size_t token_bytes = spans * (sizeof(Partial) + options_.top_k * sizeof(Candidate));
  const std::size_t max_tokens = std::max<std::size_t>(kMaxResultBytes / token_bytes, 1);
  const std::size_t token_tile = std::min({wanted.token_tile, targets.size(), max_tokens});
  const std::size_t round =
      token_tile * std::min({wanted.max_tiles, max_tokens / token_tile, divide_up(kEnoughTasks, spans)});

  for (std::size_t first = 0; first < targets.size(); first += round) {
    const std::span<const Target> tokens = part_of(targets, first, round);
    const std::size_t tiles = divide_up(tokens.size(), token_tile);
    task_results_.resize(std::max(task_results_.size(), tiles * spans));
    start_round(rows, tokens, token_tile);
    pool_.for_each(tiles * spans, [&](std::size_t index, std::size_t worker) {
      const std::size_t tile = index / spans;
      const std::size_t id = first_id + index % spans * span;
      const Task task{rows,
                      part_of(tokens, tile * token_tile, token_tile),
                      tile,
                      id,
                      std::min(id + span, end_id),
                      vocab_tile,
                      worker,
                      task_results_[index]};
      task.results.reset(task.targets.size(), options_.top_k);
      run(task);
    });
    join_spans(tokens.size(), token_tile, spans, results, first);
    if (options_.progress != nullptr) options_.progress->advance(tokens.size());
  }
  return results;
}

void TiledScorer::join_spans(std::size_t tokens, std::size_t token_tile, std::size_t spans, Partials& results,
                             std::size_t first) {
  constexpr std::size_t kMergesInTask = 8192;
  const std::size_t group = kMergesInTask / spans;
  pool_.for_each(divide_up(tokens, group), [&](std::size_t index, std::size_t) {
    for (std::size_t span = 0; span < spans; ++span) {
      for (std::size_t token = index * group; token < std::min(tokens, (index + 1) * group); ++token) {
        merge(results, first + token, task_results_[token / token_tile * spans + span], token % token_tile);
      }
    }
  });
}

void TiledScorer::add_tile(const Task& task, std::size_t token, const MatrixView& logits,
                           std::size_t first_id, MaxAndSum reduced, float target_logit) const {
  const std::size_t target = task.targets[token].id;
  Partial partial{.sum_exp = reduced.sum_exp, .max = reduced.max};
  if (target >= first_id && target < first_id + logits.columns) {
    partial.target_logit = static_cast<float>(logits.at(0, target - first_id));
    partial.target_leads = leads(logits, target - first_id, reduced.max) ? 1 : 0;
  }
  if (wants_statistics()) {
    const std::span values(reinterpret_cast<const float*>(logits.data), logits.columns);
    add_statistics(values, first_id, target, target_logit, partial);
    add_candidates(values, first_id, task.results.top(token));
  }
  merge(task.results.tokens[token], partial);
}

void TiledScorer::add_statistics(std::span<const float> logits, std::size_t first_id, std::size_t target,
                                 float target_logit, Partial& partial) const {
  const bool possible = partial.max != kMinusInfinity;
  if (options_.sum_logits) partial.sum_logits = possible ? kernels_.sum(logits, partial.max) : kMinusInfinity;
  if (!options_.details) return;
  if (possible) partial.sum_weighted = kernels_.sum_weighted(logits, partial.max);

  // Entries with lower ids are ahead on a tie too.
  const auto place = [&](std::size_t id) {
    return std::clamp(id, first_id, first_id + logits.size()) - first_id;
  };
  const std::span<const float> lower = logits.first(place(target));
  const std::size_t ahead = target_logit == kMinusInfinity
                                ? lower.size()
                                : kernels_.count_above(lower, std::nextafter(target_logit, kMinusInfinity));
  partial.ahead = ahead + kernels_.count_above(logits.subspan(place(target + 1)), target_logit);
}

void TiledScorer::add_candidates(std::span<const float> logits, std::size_t first_id,
                                 std::span<Candidate> best) const {
  if (best.empty()) return;
  for (std::size_t i = 0;; ++i) {
    if (best.back().id != Candidate::kUnused) i += kernels_.find_above(logits.subspan(i), best.back().value);
    if (i == logits.size()) return;
    offer(best, {static_cast<std::uint32_t>(first_id + i), logits[i]});
  }
}

}  // namespace tessera
