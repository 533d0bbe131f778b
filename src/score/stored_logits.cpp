// Logits that exist already. Each row is read from memory once.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "linalg/widen.h"
#include "score/kernels.h"
#include "score/logit_source.h"

namespace tessera {
namespace {

// A prefetch of a page that is not mapped yet is dropped. Linux maps at least 64 KiB for each fault, so a few
// reads do it, more cheaply than MADV_POPULATE_READ.
void map_pages(const MatrixView& row) {
  const std::size_t step = (64 << 10) / size_of(row.type);
  for (std::size_t i = 0; i < row.columns + step - 1; i += step) {
    const char byte = *static_cast<const volatile char*>(row.address(0, std::min(i, row.columns - 1)));
    static_cast<void>(byte);
  }
}

class StoredLogits final : public LogitSource {
 public:
  StoredLogits(const ScorerOptions& options, ThreadPool& pool) : options_(options), copies_(pool.size()) {}

 private:
  std::size_t vocabulary(const MatrixView& rows) const override { return rows.columns; }

  TilePlan plan(const MatrixView& rows, std::size_t tokens) const override {
    constexpr std::size_t kSpan = 1 << 16;
    constexpr std::size_t kMaxVocabTile = 1 << 13;  // longer f32 sums would lose digits
    constexpr std::size_t kLogitsInTask = 1 << 22;
    const std::size_t token_tile =
        std::min(kLogitsInTask / std::min(rows.columns, kSpan), divide_up(tokens, 4 * copies_.size()));
    return {
        .token_tile = options_.token_tile != 0 ? options_.token_tile : token_tile,
        .vocab_tile = options_.vocab_tile != 0 ? std::min(options_.vocab_tile, kMaxVocabTile) : kMaxVocabTile,
        .least_span = kSpan,
        .max_tiles = SIZE_MAX,
        .lasting_tokens = 1};
  }

  void produce(const TileTask& task, const TileSink& sink) override {
    const MatrixView& rows = task.rows;
    const bool in_place = rows.type != ElementType::f64 && rows.column_stride == 1 && !rows.big_endian &&
                          !options_.adjusts_logits();
    for (std::size_t token = 0; token < task.targets.size(); ++token) {
      const Target target = task.targets[token];
      const std::size_t next_row = task.targets[std::min(token + 1, task.targets.size() - 1)].row;
      if (token == 0) map_pages(rows.block(target.row, task.first_id, 1, task.end_id - task.first_id));
      map_pages(rows.block(next_row, task.first_id, 1, task.end_id - task.first_id));
      const auto target_logit = static_cast<float>(
          options_.details ? adjusted(rows.block(target.row, target.id, 1, 1), task).at(0, 0) : 0);
      for (std::size_t id = task.first_id; id < task.end_id; id += task.vocab_tile) {
        const MatrixView stored = rows.block(target.row, id, 1, std::min(task.vocab_tile, task.end_id - id));
        sink({in_place ? stored : adjusted(stored, task), token, id, &target_logit});
      }
    }
  }

  // A copy in f32, scaled and capped, which lasts until the worker makes another.
  MatrixView adjusted(const MatrixView& logits, const TileTask& task) {
    Buffer<float>& copy = copies_[task.worker];
    if (copy.size() < logits.columns) copy.resize(logits.columns);
    widen(logits, copy.data(), 0, options_.level);
    adjust_logits({copy.data(), 0, 0, 0, 1, logits.columns}, nullptr, options_);
    return MatrixView::of(copy.data(), 1, logits.columns, 0);
  }

  const ScorerOptions options_;
  std::vector<Buffer<float>> copies_;  // one for each worker
};

}  // namespace

std::unique_ptr<LogitSource> make_stored_logits(const ScorerOptions& options, ThreadPool& pool) {
  return std::make_unique<StoredLogits>(options, pool);
}

std::unique_ptr<Scorer> make_logits_scorer(const ScorerOptions& options, ThreadPool& pool) {
  return make_tiled_scorer(make_stored_logits(options, pool), options, pool);
}

}  // namespace tessera
