#include "score/pair_scorer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "score/logit_cache.h"
#include "score/logit_source.h"

namespace tessera {
namespace {

// A source, with the head that it reads.
struct PairSide {
  std::unique_ptr<Head> head;
  std::unique_ptr<LogitSource> source;
};

// Joins two sources of one kind, which cut a task into the same tiles and give them in the same order.
class PairedLogits final : public LogitSource {
 public:
  PairedLogits(PairSide model, PairSide baseline, ThreadPool& pool)
      : model_(std::move(model)), baseline_(std::move(baseline)), workers_(pool.size()) {}

  void set_baseline(const PairScorer::Input& input) {
    baseline_rows_ = input.rows;
    later_targets_ = input.targets;
  }

 private:
  struct alignas(64) Worker {
    std::vector<LogitTile> baseline_tiles;
  };

  bool has_baseline() const override { return true; }
  std::size_t vocabulary(const MatrixView& rows) const override { return model_.source->vocabulary(rows); }

  TilePlan plan(const MatrixView& rows, std::size_t tokens) const override {
    TilePlan both = model_.source->plan(rows, tokens);
    const TilePlan baseline = baseline_.source->plan(baseline_rows_, tokens);
    both.token_tile = std::min(both.token_tile, baseline.token_tile);
    both.vocab_tile = std::min(both.vocab_tile, baseline.vocab_tile);
    both.max_tiles = std::min(both.max_tiles, baseline.max_tiles);
    return both;
  }

  void start_round(const MatrixView& rows, std::span<const Target> targets, std::size_t token_tile) override {
    step_ = std::min(plan(rows, targets.size()).lasting_tokens, token_tile);
    baseline_targets_ = later_targets_.first(targets.size());
    later_targets_ = later_targets_.subspan(targets.size());
    model_.source->start_round(rows, targets, token_tile);
    baseline_.source->start_round(baseline_rows_, baseline_targets_, token_tile);
  }

  void produce(const TileTask& task, const TileSink& sink) override {
    for (std::size_t token = 0; token < task.targets.size(); token += step_) {
      for (std::size_t id = task.first_id; id < task.end_id; id += task.vocab_tile)
        produce_step(task, token, id, sink);
    }
  }

  // The baseline's tiles wait where their source made them, until the model's come.
  void produce_step(const TileTask& task, std::size_t token, std::size_t id, const TileSink& sink) {
    const std::size_t count = std::min(step_, task.targets.size() - token);
    const std::size_t first = task.first_token + token;
    const auto step_of = [&](const MatrixView& rows, std::span<const Target> targets) {
      return TileTask{rows,
                      targets,
                      task.tile,
                      first,
                      id,
                      std::min(id + task.vocab_tile, task.end_id),
                      task.vocab_tile,
                      task.worker};
    };
    std::vector<LogitTile>& waiting = workers_[task.worker].baseline_tiles;
    waiting.clear();
    baseline_.source->produce(step_of(baseline_rows_, baseline_targets_.subspan(first, count)),
                              [&](const LogitTile& tile) {
                                waiting.push_back({tile.logits, tile.first_token, tile.first_id});
                              });
    const LogitTile* baseline = waiting.data();
    model_.source->produce(
        step_of(task.rows, task.targets.subspan(token, count)), [&](const LogitTile& tile) {
          sink({tile.logits, token + tile.first_token, tile.first_id, tile.target_logits, baseline++});
        });
  }

  PairSide model_;
  PairSide baseline_;
  std::vector<Worker> workers_;
  MatrixView baseline_rows_;
  std::span<const Target> baseline_targets_;  // of this round
  std::span<const Target> later_targets_;
  std::size_t step_ = 0;  // in tokens
};

class TiledPairScorer final : public PairScorer {
 public:
  TiledPairScorer(std::unique_ptr<PairedLogits> source, const ScorerOptions& options, ThreadPool& pool)
      : source_(*source), scorer_(make_tiled_scorer(std::move(source), options, pool)) {}

  Partials score(const Input& model, const Input& baseline) override {
    source_.set_baseline(baseline);
    return scorer_->score(model.rows, model.targets);
  }

 private:
  PairedLogits& source_;
  std::unique_ptr<Scorer> scorer_;
};

std::unique_ptr<PairScorer> pair_up(PairSide model, PairSide baseline, const ScorerOptions& options,
                                    ThreadPool& pool) {
  return std::make_unique<TiledPairScorer>(
      std::make_unique<PairedLogits>(std::move(model), std::move(baseline), pool), options, pool);
}

// Real heads have columns that hardly vary, and these put GPT-2's logits near -100 and Pythia's near 800,
// where f32 has few digits left for their differences. Moving such a column to 0 moves all of a token's
// logits alike, which changes no probability and makes the errors ten times smaller. Empty if there is no
// such column.
std::vector<float> shift_towards_zero(const MatrixView& weights, CpuLevel level) {
  constexpr std::size_t kSamples = 63;
  constexpr float kMaxShift = 8192;  // a larger value is more likely a mask on most of the vocabulary
  const std::size_t depth = weights.columns;
  Buffer<float> rows(kSamples * depth);
  for (std::size_t i = 0; i < kSamples; ++i)
    widen(weights.row_range(i * weights.rows / kSamples, 1), &rows[i * depth], 0, level);

  std::vector<float> shift(depth);
  for (std::size_t k = 0; k < depth; ++k) {
    float column[kSamples];
    for (std::size_t i = 0; i < kSamples; ++i)
      column[i] = std::isnan(rows[i * depth + k]) ? 0 : rows[i * depth + k];
    std::ranges::sort(column);
    const float median = column[kSamples / 2];
    const float spread = column[3 * kSamples / 4] - column[kSamples / 4];
    if (std::abs(median) > spread && std::abs(median) <= kMaxShift) shift[k] = -median;
  }
  if (std::ranges::all_of(shift, [](float value) { return value == 0; })) shift.clear();
  return shift;
}

PairSide side_of(const PairedHead& given, ScorerOptions options, ThreadPool& pool) {
  options.softcap = given.softcap;
  const Precision precision = options.precision == Precision::bf16 ? Precision::bf16 : Precision::f32;
  PairSide side{std::make_unique<Head>(given.weights, given.bias, options.level)};
  if (precision == Precision::f32 && given.softcap == 0 && !given.has_z_loss)
    side.head->shift = shift_towards_zero(given.weights, options.level);
  side.source = make_hidden_logits(*side.head, choose_backend(precision, options.level), options, pool);
  if (given.cache != nullptr) side.source = given.cache->in_front_of(std::move(side.source));
  return side;
}

}  // namespace

std::unique_ptr<PairScorer> make_logits_pair_scorer(const ScorerOptions& options, ThreadPool& pool) {
  return pair_up({.source = make_stored_logits(options, pool)}, {.source = make_stored_logits(options, pool)},
                 options, pool);
}

std::unique_ptr<PairScorer> make_hidden_pair_scorer(const PairedHead& model, const PairedHead& baseline,
                                                    const ScorerOptions& options, ThreadPool& pool) {
  ScorerOptions without_ranks = options;
  without_ranks.details = false;
  return pair_up(side_of(model, options, pool), side_of(baseline, without_ranks, pool), options, pool);
}

}  // namespace tessera
