#include "score/tile_reducer.h"

#include <algorithm>
#include <cmath>

#include "linalg/widen.h"

namespace tessera {
namespace {

bool leads(const MatrixView& logits, std::size_t place, float max) {
  if (static_cast<float>(logits.at(0, place)) != max) return false;
  for (std::size_t i = 0; i < place; ++i) {
    if (static_cast<float>(logits.at(0, i)) == max) return false;
  }
  return true;
}

}  // namespace

void TileReducer::add_one(const LogitTile& tile, std::size_t first_token, std::span<const Target> targets,
                          PerToken<Partial>& results, bool details) {
  const MatrixView& logits = tile.logits;
  float max[kMaxPanelWidth];
  float sum_exp[kMaxPanelWidth];
  if (logits.column_stride == 1) {
    const MaxAndSum row = kernels_.reduce_row(logits.data, logits.type, logits.columns);
    max[0] = row.max;
    sum_exp[0] = row.sum_exp;
  } else {
    kernels_.reduce_columns(logits.transposed(), max, sum_exp);
  }

  const bool wants_statistics = options_.sum_logits || details || options_.top_k != 0;
  if (wants_statistics) {
    by_token_.resize(logits.rows * logits.columns);
    widen(logits, by_token_.data(), logits.columns, options_.level);
  }
  for (std::size_t i = 0; i < logits.rows; ++i) {
    const std::size_t token = first_token + i;
    const std::size_t target = targets[token].id;
    Partial partial{.sum_exp = sum_exp[i], .max = max[i]};
    if (target >= tile.first_id && target < tile.first_id + logits.columns) {
      partial.target_logit = static_cast<float>(logits.at(i, target - tile.first_id));
      partial.target_leads = leads(logits.row_range(i, 1), target - tile.first_id, max[i]) ? 1 : 0;
    }
    if (wants_statistics) {
      const std::span row(&by_token_[i * logits.columns], logits.columns);
      if (options_.sum_logits)
        partial.sum_logits = max[i] != kMinusInfinity ? kernels_.sum(row, max[i]) : kMinusInfinity;
      if (details) add_details(row, tile.first_id, target, tile.target_logits[i], partial);
      add_candidates(row, tile.first_id, results.top(token));
    }
    merge(results.tokens[token], partial);
  }
}

// A Divergence counts from the maxima of its own range, so the tile is finished before it joins the results.
void TileReducer::add_pair(const LogitTile& tile, std::span<const Target> targets, Partials& results) {
  const MatrixView& logits = tile.logits;
  const MatrixView& baseline = tile.baseline->logits;
  pair_.reset(logits.rows, options_.top_k, true);
  add_one(tile, 0, targets.subspan(tile.first_token), pair_, options_.details);
  add_one(*tile.baseline, 0, targets.subspan(tile.first_token), pair_.baseline, false);
  compare(logits, baseline);
  for (std::size_t i = 0; i < logits.rows; ++i) {
    Divergence& divergence = pair_.divergences[i];
    if (std::isnan(divergence.sum_log_ratio)) {
      divergence.sum_log_ratio = scalar_sum_log_ratio(logits.row_range(i, 1), baseline.row_range(i, 1),
                                                      pair_.tokens[i].max, pair_.baseline.tokens[i].max);
    }
    divergence.best += tile.first_id;
    divergence.baseline_best += tile.first_id;
    merge(results, tile.first_token + i, pair_, i);
  }
}

void TileReducer::compare(const MatrixView& logits, const MatrixView& baseline) {
  if (logits.column_stride == 1) {
    const std::size_t count = logits.columns;
    by_token_.resize(2 * count);
    widen(logits, by_token_.data(), 0, options_.level);
    widen(baseline, &by_token_[count], 0, options_.level);
    pair_.divergences[0] = kernels_.compare_rows({by_token_.data(), count}, {&by_token_[count], count},
                                                 pair_.tokens[0].max, pair_.baseline.tokens[0].max);
    return;
  }
  float max[kMaxPanelWidth] = {};
  float baseline_max[kMaxPanelWidth] = {};
  std::ranges::transform(pair_.tokens, max, &Partial::max);
  std::ranges::transform(pair_.baseline.tokens, baseline_max, &Partial::max);
  kernels_.compare_columns(logits.transposed(), baseline.transposed(), max, baseline_max,
                           pair_.divergences.data());
}

void TileReducer::add_details(std::span<const float> logits, std::size_t first_id, std::size_t target,
                              float target_logit, Partial& partial) const {
  if (partial.max != kMinusInfinity) partial.sum_weighted = kernels_.sum_weighted(logits, partial.max);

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

void TileReducer::add_candidates(std::span<const float> logits, std::size_t first_id,
                                 std::span<Candidate> best) const {
  if (best.empty()) return;
  for (std::size_t i = 0;; ++i) {
    if (best.back().id != Candidate::kUnused) i += kernels_.find_above(logits.subspan(i), best.back().value);
    if (i == logits.size()) return;
    offer(best, {static_cast<std::uint32_t>(first_id + i), logits[i]});
  }
}

}  // namespace tessera
