// Logits from hidden states, all in one back end's arithmetic.
#include <algorithm>

#include "base/arithmetic.h"
#include "linalg/widen.h"
#include "score/kernels.h"
#include "score/token_panels.h"

namespace tessera {
namespace {

class HiddenLogits final : public LogitSource {
 public:
  HiddenLogits(const Head& head, const MatmulBackend& backend, const ScorerOptions& options, ThreadPool& pool)
      : head_(head),
        options_(options),
        pool_(pool),
        panels_(head.weights, backend, options_, pool),
        shifted_(pool.size()) {}

  std::size_t vocabulary(const MatrixView&) const override { return head_.weights.rows; }
  TilePlan plan(const MatrixView&, std::size_t tokens) const override {
    TilePlan plan = panels_.plan(tokens);
    if (head_.shift.empty()) return plan;
    constexpr std::size_t kMaxShiftedWeights = 1 << 19;
    constexpr std::size_t kGrain = 12;  // whole register tiles of the matmul kernels
    plan.vocab_tile =
        std::min(plan.vocab_tile, round_up(divide_up(kMaxShiftedWeights, head_.shift.size()), kGrain));
    return plan;
  }

  void start_round(const MatrixView& hidden, std::span<const Target> targets,
                   std::size_t token_tile) override {
    panels_.pack(targets.size(), token_tile, [&](std::size_t token, float* state, std::size_t) {
      widen(hidden.row_range(targets[token].row, 1), state, 0, options_.level);
    });
    target_logits_.resize(targets.size());
    if (options_.details) find_target_logits(targets, token_tile);
  }

  void produce(const TileTask& task, const TileSink& sink) override {
    for (std::size_t id = task.first_id; id < task.end_id; id += task.vocab_tile) {
      const MatrixView weights = head_.weights.row_range(id, std::min(task.vocab_tile, task.end_id - id));
      panels_.multiply(shifted(weights, task.worker), task.tile, task.worker, [&](const MatmulTile& tile) {
        const std::size_t first_id = id + tile.first_row;
        adjust_logits(tile, head_.bias_from(first_id), options_);
        sink(as_logits(tile, first_id, &target_logits_[task.first_token + tile.first_column]));
      });
    }
  }

 private:
  // If the head has a shift, this is a copy, which lasts until the worker makes another.
  MatrixView shifted(const MatrixView& weights, std::size_t worker) {
    if (head_.shift.empty()) return weights;
    const std::size_t depth = weights.columns;
    Buffer<float>& copy = shifted_[worker];
    copy.resize(weights.rows * depth);
    widen(weights, copy.data(), depth, options_.level);
    for (std::size_t row = 0; row < weights.rows; ++row)
      add_to({&copy[row * depth], depth}, head_.shift.data(), options_.level);
    return MatrixView::of(copy.data(), weights.rows, depth, depth);
  }

  // Rank compares every logit with the target's, so that one is needed first. It lies on the diagonal of a
  // panel times its targets' weights, and has the same bits as it will in the target's own tile.
  void find_target_logits(std::span<const Target> targets, std::size_t token_tile) {
    const std::size_t width = panels_.backend().traits().panel_width;
    const std::size_t depth = head_.weights.columns;
    const std::size_t panels = divide_up(token_tile, width);
    pool_.for_each(
        divide_up(targets.size(), token_tile) * panels, [&](std::size_t index, std::size_t worker) {
          const std::size_t tile = index / panels;
          const std::size_t column = index % panels * width;
          const std::span<const Target> in_tile = part_of(targets, tile * token_tile, token_tile);
          if (column >= in_tile.size()) return;
          const std::span<const Target> own = part_of(in_tile, column, width);
          Buffer<float> weights(own.size() * depth);
          for (std::size_t i = 0; i < own.size(); ++i)
            widen(head_.weights.row_range(own[i].id, 1), &weights[i * depth], 0, options_.level);
          const auto take_diagonal = [&](const MatmulTile& square) {
            for (std::size_t i = square.first_row; i < square.first_row + square.rows; ++i) {
              float* const row = square.data + (i - square.first_row) * square.stride;
              adjust_logits({row, 0, 0, 0, 1, own.size()}, head_.bias_from(own[i].id), options_);
              target_logits_[tile * token_tile + column + i] = row[i];
            }
          };
          panels_.multiply(shifted(MatrixView::of(weights.data(), own.size(), depth, depth), worker), tile,
                           worker, take_diagonal, column, own.size());
        });
  }

  const Head& head_;
  const ScorerOptions options_;
  ThreadPool& pool_;
  TokenPanels panels_;
  std::vector<Buffer<float>> shifted_;  // one for each worker
  std::vector<float> target_logits_;
};

}  // namespace

std::unique_ptr<LogitSource> make_hidden_logits(const Head& head, const MatmulBackend& backend,
                                                const ScorerOptions& options, ThreadPool& pool) {
  return std::make_unique<HiddenLogits>(head, backend, options, pool);
}

}  // namespace tessera
