// Screen, then refine. Every logit is computed in fast, coarse arithmetic, and the reducers take them as they
// are. At the end of the round, a few dozen exact logits for each token correct its result.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "linalg/widen.h"
#include "score/kernels.h"
#include "score/screen/balance.h"
#include "score/screen/screened_token.h"
#include "score/token_panels.h"

namespace tessera {
namespace {

template <class T>
std::uint32_t key_of(std::span<const T> values) {
  return static_cast<std::uint32_t>(
      stable_hash({reinterpret_cast<const char*>(values.data()), values.size_bytes()}));
}

class ScreenedLogits final : public LogitSource {
 public:
  ScreenedLogits(const Head& head, const MatmulBackend& backend, const ScorerOptions& options,
                 ThreadPool& pool)
      : head_(head),
        options_(options),
        pool_(pool),
        kernels_(screen_kernels(options.level)),
        balance_(covered_rows(), backend.rounding(), options.level),
        panels_(head.weights, backend, options_, pool),
        workers_(pool.size()) {}

  std::size_t vocabulary(const MatrixView&) const override { return head_.weights.rows; }
  TilePlan plan(const MatrixView&, std::size_t tokens) const override { return panels_.plan(tokens); }
  void start_round(const MatrixView& hidden, std::span<const Target> targets,
                   std::size_t token_tile) override;
  void produce(const TileTask& task, const TileSink& sink) override;
  void finish_round(const MatrixView& hidden, std::span<const Target> targets, Partials& results,
                    std::size_t first) override;

 private:
  struct alignas(64) Worker {
    Buffer<float> weights;  // balanced rows, each with a size, a bonus and a key
    Buffer<float> sizes;
    Buffer<float> bonuses;
    Buffer<std::uint32_t> keys;
    Buffer<Hit> found;
    Buffer<float> state;  // the operands of an exact logit
    Buffer<float> row;
  };

  MatrixView covered_rows() const {
    const std::size_t end_id = std::min(options_.end_id, head_.weights.rows);
    const std::size_t first_id = std::min(options_.first_id, end_id);
    return head_.weights.row_range(first_id, end_id - first_id);
  }

  void read_row(const MatrixView& matrix, std::size_t row, float* out) const {
    widen(matrix.row_range(row, 1), out, 0, options_.level);
    std::fill(out + matrix.columns, out + balance_.padded_depth(), 0.0F);
  }

  float exact_logit(const float* state, std::size_t id, Worker& worker) const;
  MatrixView balanced_weights(std::size_t first_id, std::size_t count, Worker& worker) const;
  void shortlist(const MatmulTile& tile, std::size_t first_token, std::size_t first_id, Worker& worker);
  void correct_ranks(const TileTask& task, const MatmulTile& tile, std::size_t first_id, Worker& worker);

  const Head& head_;
  const ScorerOptions options_;
  ThreadPool& pool_;
  const ScreenKernels& kernels_;
  const Balance balance_;
  TokenPanels panels_;
  std::vector<Worker> workers_;

  // For each token of the round.
  std::deque<ScreenedToken> tokens_;
  Buffer<std::uint32_t> keys_;
  Buffer<float> offsets_;
  Buffer<float> target_logits_;
  std::vector<std::int32_t> rank_changes_;
};

float ScreenedLogits::exact_logit(const float* state, std::size_t id, Worker& worker) const {
  read_row(head_.weights, id, worker.row.data());
  const double bias = head_.bias.empty() ? 0 : head_.bias[id];
  const double z = options_.logit_scale * (kernels_.dot(worker.row, state) + bias);
  return static_cast<float>(options_.softcap == 0 ? z : options_.softcap * std::tanh(z / options_.softcap));
}

void ScreenedLogits::start_round(const MatrixView& hidden, std::span<const Target> targets,
                                 std::size_t token_tile) {
  for (Worker& worker : workers_) {
    worker.state.resize(balance_.padded_depth());
    worker.row.resize(balance_.padded_depth());
  }
  while (tokens_.size() < targets.size()) tokens_.emplace_back();
  keys_.resize(targets.size());
  offsets_.resize(targets.size());
  target_logits_.resize(targets.size());
  rank_changes_.assign(targets.size(), 0);
  panels_.pack(targets.size(), token_tile, [&](std::size_t token, float* state, std::size_t worker) {
    const auto [row, id] = targets[token];
    read_row(hidden, row, state);
    keys_[token] = key_of(std::span<const float>(state, hidden.columns));
    // A shard reads the weights of another's targets only for their ranks.
    const bool covered = id >= options_.first_id && id < options_.end_id;
    target_logits_[token] = covered || options_.details ? exact_logit(state, id, workers_[worker]) : 0;
    const auto [offset, error] = balance_.apply_to_state(state);
    offsets_[token] = static_cast<float>(offset);
    tokens_[token].reset(error * options_.logit_scale, covered ? target_logits_[token] : kMinusInfinity,
                         options_.top_k);
  });
}

MatrixView ScreenedLogits::balanced_weights(std::size_t first_id, std::size_t count, Worker& worker) const {
  const std::size_t stride = balance_.padded_depth();
  worker.weights.resize(count * stride);
  worker.sizes.resize(count);
  worker.bonuses.resize(count);
  worker.keys.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    read_row(head_.weights, first_id + i, &worker.weights[i * stride]);
    // The cap keeps a size that overflowed from hiding its entry behind NaN.
    worker.sizes[i] = std::clamp(balance_.apply_to_weights(&worker.weights[i * stride]), 1.0F, 1e18F);
    worker.bonuses[i] = ScreenedToken::bonus(worker.sizes[i]);
    const std::uint64_t id = first_id + i;
    worker.keys[i] = key_of(std::span(&id, 1));
  }
  return MatrixView::of(worker.weights.data(), count, head_.weights.columns, stride);
}

void ScreenedLogits::produce(const TileTask& task, const TileSink& sink) {
  Worker& worker = workers_[task.worker];
  // One of the back end's blocks at a time bounds the copy of the weights, whatever the tile's size.
  const std::size_t step = std::min(task.vocab_tile, panels_.backend().traits().row_block);
  for (std::size_t id = task.first_id; id < task.end_id; id += step) {
    const MatrixView weights = balanced_weights(id, std::min(step, task.end_id - id), worker);
    panels_.multiply(weights, task.tile, task.worker, [&](const MatmulTile& tile) {
      const std::size_t first_token = task.first_token + tile.first_column;
      kernels_.add_to_columns(tile, &offsets_[first_token]);
      adjust_logits(tile, head_.bias_from(id), options_);
      for (std::size_t i = 0; i < tile.columns; ++i) {
        const std::size_t row = task.targets[tile.first_column + i].id - id;
        if (row < tile.rows) tile.data[row * tile.stride + i] = target_logits_[first_token + i];
      }
      shortlist(tile, first_token, id, worker);
      if (options_.details) correct_ranks(task, tile, id, worker);
      sink(as_logits(tile, id, &target_logits_[first_token]));
    });
  }
}

void ScreenedLogits::shortlist(const MatmulTile& tile, std::size_t first_token, std::size_t first_id,
                               Worker& worker) {
  float margins[kMaxPanelWidth];
  float leader_thresholds[kMaxPanelWidth];
  float sample_thresholds[kMaxPanelWidth];
  for (std::size_t i = 0; i < round_up(tile.columns, 16); ++i) {
    const ScreenedToken& token = tokens_[first_token + std::min(i, tile.columns - 1)];
    margins[i] = i < tile.columns ? token.margin() : NAN;
    leader_thresholds[i] = token.leader_threshold();
    sample_thresholds[i] = token.sample_threshold();
  }
  worker.found.resize(tile.rows * tile.columns);
  const TileThresholds thresholds{worker.sizes.data(), worker.bonuses.data(), worker.keys.data(), margins,
                                  &keys_[first_token], leader_thresholds,     sample_thresholds};
  std::uint32_t counts[kMaxPanelWidth];
  kernels_.find_hits(tile, thresholds, worker.found.data(), counts);
  for (std::size_t column = 0; column < tile.columns; ++column) {
    if (counts[column] == 0) continue;
    ScreenedToken& token = tokens_[first_token + column];
    const std::lock_guard lock(token.mutex());
    for (const Hit& entry : std::span(&worker.found[column * tile.rows], counts[column]))
      token.offer(first_id + entry.row, tile.data[entry.row * tile.stride + column],
                  worker.bonuses[entry.row], entry);
  }
}

// The reducer counts screened logits, and those close to the target's may lie on the wrong side of it.
void ScreenedLogits::correct_ranks(const TileTask& task, const MatmulTile& tile, std::size_t first_id,
                                   Worker& worker) {
  for (std::size_t column = 0; column < tile.columns; ++column) {
    const std::size_t token = task.first_token + tile.first_column + column;
    const Target target = task.targets[tile.first_column + column];
    const float own = target_logits_[token];
    const float margin = tokens_[token].margin() + 1e-6F * std::abs(own);
    if (!std::isfinite(margin)) continue;
    for (std::size_t row = 0; row < tile.rows; ++row) {
      const float screened = tile.data[row * tile.stride + column];
      if (!(std::abs(screened - own) <= margin * worker.sizes[row])) continue;
      const auto ahead = [&](float z) { return z > own || (z == own && first_id + row < target.id) ? 1 : 0; };
      read_row(task.rows, target.row, worker.state.data());
      std::atomic_ref(rank_changes_[token]) +=
          ahead(exact_logit(worker.state.data(), first_id + row, worker)) - ahead(screened);
    }
  }
}

void ScreenedLogits::finish_round(const MatrixView& hidden, std::span<const Target> targets,
                                  Partials& results, std::size_t first) {
  pool_.for_each(targets.size(), [&](std::size_t token, std::size_t index) {
    Worker& worker = workers_[index];
    read_row(hidden, targets[token].row, worker.state.data());
    const auto exact = [&](std::uint32_t id) { return exact_logit(worker.state.data(), id, worker); };
    Partial& partial = results.tokens[first + token];
    partial.ahead += rank_changes_[token];
    if (!tokens_[token].refine(exact, targets[token].id, partial, results.top(first + token)))
      partial.sum_exp = NAN;
  });
}

}  // namespace

std::unique_ptr<LogitSource> make_screened_logits(const Head& head, const MatmulBackend& backend,
                                                  const ScorerOptions& options, ThreadPool& pool) {
  return std::make_unique<ScreenedLogits>(head, backend, options, pool);
}

}  // namespace tessera
