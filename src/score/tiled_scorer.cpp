// Runs a source and the reducers over a grid of tasks. Spans follow from the vocabulary and the options
// alone, and join in order, so the thread count changes nothing. Tokens go in rounds, which bound the memory
// of the tasks' results.
#include <algorithm>

#include "base/arithmetic.h"
#include "score/tile_reducer.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxSpans = 256;
constexpr std::size_t kMaxResultBytes = 24 << 20;
constexpr std::size_t kEnoughTasks = 1024;
constexpr std::size_t kMaxVocabTile = 1 << 16;

class TiledScorer final : public Scorer {
 public:
  TiledScorer(std::unique_ptr<LogitSource> source, const ScorerOptions& options, ThreadPool& pool)
      : source_(std::move(source)), options_(options), pool_(pool) {
    while (reducers_.size() < pool.size()) reducers_.emplace_back(options_);
  }

  Partials score(const MatrixView& rows, std::span<const Target> targets) override;

 private:
  void join_spans(std::size_t tokens, std::size_t token_tile, std::size_t spans, Partials& results,
                  std::size_t first);

  std::unique_ptr<LogitSource> source_;
  const ScorerOptions options_;
  ThreadPool& pool_;
  std::vector<TileReducer> reducers_;
  std::vector<Partials> task_results_;
};

Partials TiledScorer::score(const MatrixView& rows, std::span<const Target> targets) {
  const bool has_baseline = source_->has_baseline();
  Partials results;
  results.reset(targets.size(), options_.top_k, has_baseline);
  const std::size_t first_id = options_.first_id;
  const std::size_t end_id = std::min<std::size_t>(options_.end_id, source_->vocabulary(rows));
  if (targets.empty() || first_id >= end_id) return results;

  const TilePlan wanted = source_->plan(rows, targets.size());
  const std::size_t entries = end_id - first_id;
  const std::size_t vocab_tile = std::min({wanted.vocab_tile, entries, kMaxVocabTile});
  const std::size_t span = round_up(std::max(wanted.least_span, divide_up(entries, kMaxSpans)), vocab_tile);
  const std::size_t spans = divide_up(entries, span);
  const std::size_t model_bytes = sizeof(Partial) + options_.top_k * sizeof(Candidate);
  const std::size_t token_bytes = spans * (has_baseline ? 2 * model_bytes + sizeof(Divergence) : model_bytes);
  const std::size_t max_tokens = std::max<std::size_t>(kMaxResultBytes / token_bytes, 1);
  const std::size_t token_tile = std::min({wanted.token_tile, targets.size(), max_tokens});
  const std::size_t round =
      token_tile * std::min({wanted.max_tiles, max_tokens / token_tile, divide_up(kEnoughTasks, spans)});

  for (std::size_t first = 0; first < targets.size(); first += round) {
    const std::span<const Target> tokens = part_of(targets, first, round);
    const std::size_t tiles = divide_up(tokens.size(), token_tile);
    task_results_.resize(std::max(task_results_.size(), tiles * spans));
    source_->start_round(rows, tokens, token_tile);
    pool_.for_each(tiles * spans, [&](std::size_t index, std::size_t worker) {
      const std::size_t tile = index / spans;
      const std::size_t id = first_id + index % spans * span;
      const std::span<const Target> own = part_of(tokens, tile * token_tile, token_tile);
      task_results_[index].reset(own.size(), options_.top_k, has_baseline);
      source_->produce(
          {rows, own, tile, tile * token_tile, id, std::min(id + span, end_id), vocab_tile, worker},
          [&](const LogitTile& logits) { reducers_[worker].add(logits, own, task_results_[index]); });
    });
    join_spans(tokens.size(), token_tile, spans, results, first);
    source_->finish_round(rows, tokens, results, first);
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

}  // namespace

std::unique_ptr<Scorer> make_tiled_scorer(std::unique_ptr<LogitSource> source, const ScorerOptions& options,
                                          ThreadPool& pool) {
  return std::make_unique<TiledScorer>(std::move(source), options, pool);
}

}  // namespace tessera
