#include "score/logit_cache.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace tessera {
namespace {

// The reducers read whole vectors of tokens.
std::size_t padded_tokens(std::size_t tokens) { return round_up(tokens, 16); }

}  // namespace

class LogitCache::Source final : public LogitSource {
 public:
  Source(LogitCache& cache, std::unique_ptr<LogitSource> source)
      : cache_(cache), source_(std::move(source)) {}

  std::size_t vocabulary(const MatrixView& rows) const override { return source_->vocabulary(rows); }
  TilePlan plan(const MatrixView& rows, std::size_t tokens) const override {
    return source_->plan(rows, tokens);
  }
  void start_round(const MatrixView& rows, std::span<const Target> targets, std::size_t token_tile) override {
    source_->start_round(rows, targets, token_tile);
  }

  void produce(const TileTask& task, const TileSink& sink) override {
    Entry* entry = cache_.entry_for(task);
    if (entry == nullptr) return source_->produce(task, sink);
    if (entry->tiles.empty()) source_->produce(task, [&](const LogitTile& tile) { keep(tile, *entry); });
    for (const LogitTile& tile : entry->tiles) sink(tile);
  }

 private:
  static void keep(const LogitTile& tile, Entry& entry) {
    const MatrixView by_id = tile.logits.transposed();
    const std::size_t stride = padded_tokens(by_id.columns);
    float* const copy = entry.logits.emplace_back(by_id.rows * stride).data();
    for (std::size_t id = 0; id < by_id.rows; ++id)
      std::copy_n(reinterpret_cast<const float*>(by_id.address(id, 0)), stride, copy + id * stride);
    entry.tiles.push_back({MatrixView::of(copy, by_id.rows, by_id.columns, stride).transposed(),
                           tile.first_token, tile.first_id});
  }

  LogitCache& cache_;
  std::unique_ptr<LogitSource> source_;
};

std::unique_ptr<LogitSource> LogitCache::in_front_of(std::unique_ptr<LogitSource> source) {
  return std::make_unique<Source>(*this, std::move(source));
}

LogitCache::Entry* LogitCache::entry_for(const TileTask& task) {
  const Key key{task.targets.front().row, task.targets.size(), task.first_id, task.end_id};
  const std::size_t bytes =
      padded_tokens(task.targets.size()) * (task.end_id - task.first_id) * sizeof(float);
  const std::lock_guard lock(mutex_);
  if (!entries_.contains(key)) {
    if (bytes > bytes_left_) return nullptr;
    bytes_left_ -= bytes;
  }
  return &entries_[key];
}

}  // namespace tessera
