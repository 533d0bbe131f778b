#include "score/token_panels.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxPackedBytes = 24 << 20;
constexpr std::size_t kMaxLogitsInTile = 2 << 20;
constexpr std::size_t kMaxLogitsOfAllThreads = 32 << 20;
constexpr std::size_t kMaxTokensInRound = 4096;

// Whole vectors of any CPU, and an odd number of cache lines, so that a column spreads over the cache's sets.
std::size_t stride_for(std::size_t columns) { return round_up(columns, 16) | 16; }

}  // namespace

TokenPanels::TokenPanels(const MatrixView& weights, const MatmulBackend& backend,
                         const ScorerOptions& options, ThreadPool& pool)
    : depth_(weights.columns),
      vocabulary_(weights.rows),
      backend_(backend),
      options_(options),
      pool_(pool),
      workers_(pool.size()) {}

TilePlan TokenPanels::plan(std::size_t tokens) const {
  const std::size_t vocab_tile = options_.vocab_tile != 0 ? options_.vocab_tile : backend_.traits().row_block;
  const std::size_t token_bytes = std::max<std::size_t>(depth_, 1) * sizeof(float);
  const std::size_t max_packed = std::clamp(kMaxPackedBytes / token_bytes, kMaxPanelWidth, kMaxTokensInRound);
  const std::size_t max_tokens =
      std::min(max_packed, std::max<std::size_t>(kMaxLogitsInTile / std::min(vocab_tile, vocabulary_), 16));

  // The weights are read once for each tile, so tiles are long, and equal so that the last is no stub.
  // Each thread holds a tile of logits, so many threads get shorter ones.
  const std::size_t share = std::max(kMaxLogitsOfAllThreads / pool_.size() / vocab_tile, 4 * kMaxPanelWidth);
  const std::size_t best =
      std::min({backend_.column_block(depth_), max_packed, share}) / kMaxPanelWidth * kMaxPanelWidth;
  const std::size_t even = round_up(divide_up(tokens, divide_up(tokens, best)), kMaxPanelWidth);
  const std::size_t token_tile = std::min(options_.token_tile != 0 ? options_.token_tile : even, max_tokens);
  return {.token_tile = token_tile,
          .vocab_tile = vocab_tile,
          .least_span = 1,
          .max_tiles = std::max<std::size_t>(max_packed / round_up(token_tile, kMaxPanelWidth), 1)};
}

void TokenPanels::pack(std::size_t tokens, std::size_t token_tile, const ReadState& read_state) {
  const std::size_t tiles = divide_up(tokens, token_tile);
  tiles_.resize(std::max(tiles_.size(), tiles));
  for (std::size_t tile = 0; tile < tiles; ++tile)
    tiles_[tile].reset(depth_, std::min(token_tile, tokens - tile * token_tile), backend_);
  const std::size_t panels = tiles_[0].panels();
  pool_.for_each(tiles * panels, [&](std::size_t index, std::size_t worker) {
    PackedMatrix& tile = tiles_[index / panels];
    const std::size_t first = index % panels * tile.panel_width();
    if (first >= tile.columns()) return;
    const std::size_t count = std::min(tile.panel_width(), tile.columns() - first);
    const std::size_t stride = stride_for(depth_);
    Buffer<float>& states = workers_[worker].values;
    states.resize(count * stride);
    for (std::size_t i = 0; i < count; ++i)
      read_state(index / panels * token_tile + first + i, &states[i * stride], worker);
    tile.fill_panel(index % panels, MatrixView::of(states.data(), count, depth_, stride).transposed());
  });
}

void TokenPanels::multiply(const MatrixView& weights, std::size_t tile, std::size_t worker,
                           const AfterTile& after_tile, std::size_t first, std::size_t count) {
  Buffer<float>& logits = workers_[worker].values;
  const std::size_t stride = stride_for(std::min(count, tiles_[tile].columns() - first));
  logits.resize(weights.rows * stride);
  workers_[worker].matmul.multiply(weights, tiles_[tile], {logits.data(), stride, first, count}, after_tile);
}

}  // namespace tessera
