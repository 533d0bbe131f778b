// Logits from hidden states. The states are what is packed, so the far larger weights are read in place, and
// a tile of the GEMM has a token in each column. Each tile goes to the sink while it is still in cache.
#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "linalg/backends.h"
#include "linalg/matmul.h"
#include "linalg/widen.h"
#include "score/kernels.h"
#include "score/logit_source.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxPackedBytes = 24 << 20;
constexpr std::size_t kMaxLogitsInTile = 2 << 20;

// Whole vectors of any CPU, and an odd number of cache lines, so that a column spreads over the cache's sets.
std::size_t stride_for(std::size_t columns) { return round_up(columns, 16) | 16; }

class HiddenLogits final : public LogitSource {
 public:
  HiddenLogits(const MatrixView& weights, const MatrixView& bias, const ScorerOptions& options,
               ThreadPool& pool)
      : options_(options), pool_(pool), weights_(weights), bias_(bias.columns), workers_(pool.size()) {
    widen(bias, bias_.data(), 0, options.level);
  }

 private:
  struct TokenTile {
    PackedMatrix hidden;
    std::vector<float> target_logits;
  };

  struct alignas(64) Worker {
    Matmul matmul;
    Buffer<float> gathered;
    Buffer<float> logits;
  };

  std::size_t vocabulary(const MatrixView&) const override { return weights_.rows; }

  // `auto` takes bf16 operands as they are, and splits others where that is quicker than f32.
  const MatmulBackend& backend_for(const MatrixView& hidden) const {
    if (options_.backend != nullptr) return *options_.backend;
    if (options_.precision != Precision::automatic) return choose_backend(options_.precision, options_.level);
    if (!splits(hidden)) return choose_backend(Precision::bf16, options_.level);
    const MatmulBackend* split =
        split_backend(weights_.type != ElementType::bf16, hidden.type != ElementType::bf16, options_.level);
    return split != nullptr ? *split : choose_backend(Precision::f32, options_.level);
  }

  bool splits(const MatrixView& hidden) const {
    return options_.precision == Precision::automatic &&
           (weights_.type != ElementType::bf16 || hidden.type != ElementType::bf16);
  }

  // Split operands keep 16 bits. That is within 2e-3 nats while each dimension's largest terms are small.
  bool is_small(const MatrixView& hidden, std::span<const Target> targets) {
    std::vector<float> row(hidden.columns);
    const auto raise = [&](std::vector<float>& peaks, const MatrixView& matrix, std::size_t index) {
      widen(matrix.row_range(index, 1), row.data(), 0, options_.level);
      logit_kernels(options_.level).raise_peaks(peaks, row.data());
    };
    if (weight_peaks_.empty()) {
      weight_peaks_.resize(row.size());
      for (std::size_t id = options_.first_id; id < std::min(options_.end_id, weights_.rows); ++id)
        raise(weight_peaks_, weights_, id);
    }
    std::vector<float> peaks(row.size());
    for (const Target& target : targets) raise(peaks, hidden, target.row);
    double squares = 0;
    for (std::size_t i = 0; i < row.size(); ++i) squares += std::pow(peaks[i] * weight_peaks_[i], 2);
    return options_.logit_scale * std::sqrt(squares) <= 256;
  }

  TilePlan plan(const MatrixView& hidden, std::size_t tokens) const override {
    const MatmulBackend& backend = backend_for(hidden);
    const std::size_t vocab_tile =
        options_.vocab_tile != 0 ? options_.vocab_tile : backend.traits().row_block;
    const std::size_t token_bytes =
        std::max<std::size_t>(hidden.columns, 1) * 6;  // at worst three bf16 terms
    const std::size_t max_packed = std::max(kMaxPackedBytes / token_bytes, kMaxPanelWidth);
    const std::size_t max_tokens = std::min(
        max_packed, std::max<std::size_t>(kMaxLogitsInTile / std::min(vocab_tile, weights_.rows), 16));

    // The weights are read once for each tile, so tiles are long, and equal so that the last is no stub.
    const std::size_t best =
        std::min(backend.column_block(hidden.columns), max_packed / kMaxPanelWidth * kMaxPanelWidth);
    const std::size_t even = round_up(divide_up(tokens, divide_up(tokens, best)), kMaxPanelWidth);
    const std::size_t token_tile =
        std::min(options_.token_tile != 0 ? options_.token_tile : even, max_tokens);
    return {.token_tile = token_tile,
            .vocab_tile = vocab_tile,
            .least_span = 1,
            .max_tiles = std::max<std::size_t>(max_packed / round_up(token_tile, kMaxPanelWidth), 1)};
  }

  void start_round(const MatrixView& hidden, std::span<const Target> targets,
                   std::size_t token_tile) override {
    const MatmulBackend* backend = &backend_for(hidden);
    if (splits(hidden) && backend->traits().precision != Precision::f32 && !is_small(hidden, targets))
      backend = &choose_backend(Precision::f32, options_.level);
    const std::size_t tiles = divide_up(targets.size(), token_tile);
    tiles_.resize(std::max(tiles_.size(), tiles));
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      const std::size_t tokens = std::min(token_tile, targets.size() - tile * token_tile);
      tiles_[tile].hidden.reset(hidden.columns, tokens, *backend);
      tiles_[tile].target_logits.resize(tokens);
    }
    const std::size_t panels = tiles_[0].hidden.panels();
    pool_.for_each(tiles * panels, [&](std::size_t index, std::size_t worker) {
      TokenTile& tile = tiles_[index / panels];
      const std::size_t panel = index % panels;
      if (panel >= tile.hidden.panels()) return;
      const std::size_t width = tile.hidden.panel_width();
      const auto tokens =
          part_of(part_of(targets, index / panels * token_tile, token_tile), panel * width, width);
      tile.hidden.fill_panel(panel, gather(hidden, tokens, &Target::row, workers_[worker]).transposed());
      if (options_.details) find_target_logits(tile, panel * width, tokens, workers_[worker]);
    });
  }

  // The rows of `matrix` that `targets` name in `field`, side by side.
  template <class Index>
  MatrixView gather(const MatrixView& matrix, std::span<const Target> targets, Index Target::*field,
                    Worker& worker) const {
    const std::size_t stride = stride_for(matrix.columns);
    worker.gathered.resize(targets.size() * stride);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      widen(matrix.row_range(targets[i].*field, 1), &worker.gathered[i * stride], 0, options_.level);
    }
    return MatrixView::of(worker.gathered.data(), targets.size(), matrix.columns, stride);
  }

  // Rank compares every logit with the target's, so that one is needed first. It lies on the diagonal of a
  // panel times its targets' weights, and has the same bits as it will in the target's own tile.
  void find_target_logits(TokenTile& tile, std::size_t first, std::span<const Target> targets,
                          Worker& worker) const {
    const std::size_t count = targets.size();
    const std::size_t stride = stride_for(count);
    worker.logits.resize(count * stride);
    worker.matmul.multiply(gather(weights_, targets, &Target::id, worker), tile.hidden,
                           {worker.logits.data(), stride, first, count});
    for (std::size_t i = 0; i < count; ++i) {
      adjust({&worker.logits[i * stride], stride, 0, 0, 1, count}, targets[i].id);
      tile.target_logits[first + i] = worker.logits[i * stride + i];
    }
  }

  void adjust(const MatmulTile& logits, std::size_t first_id) const {
    adjust_logits(logits, bias_.empty() ? nullptr : &bias_[first_id], options_);
  }

  void produce(const TileTask& task, const TileSink& sink) override {
    Worker& worker = workers_[task.worker];
    const std::size_t stride = stride_for(task.targets.size());
    worker.logits.resize(task.vocab_tile * stride);
    for (std::size_t id = task.first_id; id < task.end_id; id += task.vocab_tile) {
      const auto pass_on = [&](const MatmulTile& tile) {
        adjust(tile, id + tile.first_row);
        sink({MatrixView::of(tile.data, tile.rows, tile.columns, tile.stride).transposed(), tile.first_column,
              id + tile.first_row, &tiles_[task.tile].target_logits[tile.first_column]});
      };
      worker.matmul.multiply(weights_.row_range(id, std::min(task.vocab_tile, task.end_id - id)),
                             tiles_[task.tile].hidden, {worker.logits.data(), stride}, pass_on);
    }
  }

  const ScorerOptions options_;
  ThreadPool& pool_;
  MatrixView weights_;
  std::vector<float> bias_;
  std::vector<float> weight_peaks_;
  std::vector<TokenTile> tiles_;
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<Scorer> make_hidden_scorer(const MatrixView& weights, const MatrixView& bias,
                                           const ScorerOptions& options, ThreadPool& pool) {
  return make_tiled_scorer(std::make_unique<HiddenLogits>(weights, bias, options, pool), options, pool);
}

}  // namespace tessera
