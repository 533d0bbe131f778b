// Each lane of a vector is one query. Keys and values are then only ever broadcast, so they need no
// transposing and may lie in any rows, and the softmax needs no sum across lanes.
#include "model/mixers/attention_kernel.h"

#include <algorithm>
#include <limits>

#include "base/simd.h"
#include "linalg/widen.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/mixers/attention_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// A tile of queries, and the state of their softmax. Its matrices have a column for each query.
class QueryTile {
 public:
  // The sums of a product take 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
  static constexpr std::size_t kVectors = 3;
  static constexpr std::size_t kRows = kLanes == 16 ? 8 : 4;
  static constexpr std::size_t kQueries = kVectors * kLanes;

  // Blocks start at multiples of this, wherever a tile starts, so a query's sums always have the same order.
  static constexpr std::size_t kKeyBlock = 64;

  HWY_INLINE QueryTile(const AttentionTask& task, Buffer<float>& scratch)
      : task_(task),
        width_(task.keys.width),
        value_width_(task.values.width),
        group_(task.queries.width / width_) {
    const std::size_t size = round_up(std::max(width_, value_width_), kRows) * kQueries;
    scratch.resize(3 * size + kKeyBlock * kQueries);
    staged_ = {scratch.data(), kQueries, width_, size / kQueries};
    queries_ = staged_.data + size;
    mixed_ = queries_ + size;
    scores_ = mixed_ + size;
  }

  // Queries are numbered by token, and then by head.
  void run(std::size_t first, std::size_t count) {
    start(first, count);
    const auto earliest = static_cast<std::size_t>(positions_[0]);
    const auto end = static_cast<std::size_t>(positions_[count - 1]) + 1;
    const std::size_t window = task_.window == 0 ? end : task_.window;
    const std::size_t oldest = earliest + 1 - std::min(window, earliest + 1);
    for (std::size_t block = oldest / kKeyBlock * kKeyBlock; block < end; block += kKeyBlock) {
      const auto rows = part_of(task_.rows.first(end), block, kKeyBlock);
      score(rows);
      if (task_.softcap != 0) cap(rows.size());
      if (block + rows.size() > earliest + 1 || block + window < end) mask(block, rows.size(), window);
      exponentiate(rows.size());
      mix(rows);
    }
    finish(first, count);
  }

 private:
  using Sums = Floats[kRows][kVectors];

  static HWY_INLINE Floats get(const float* matrix, std::size_t row, std::size_t v) {
    return hn::LoadU(FloatTag(), matrix + row * kQueries + v * kLanes);
  }
  static HWY_INLINE void put(float* matrix, std::size_t row, std::size_t v, Floats value) {
    hn::StoreU(value, FloatTag(), matrix + row * kQueries + v * kLanes);
  }

  // Calls store(row, v, the sum over k of left(row, k) * right[k]). The loops must be unrolled whole for the
  // sums to be registers.
  template <class Left, class Store>
  static HWY_INLINE void multiply(std::size_t depth, const Left& left, const float* right,
                                  const Store& store) {
    Sums sums;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = splat(0);
#pragma GCC unroll 2
    for (std::size_t k = 0; k < depth; ++k) {
      const Floats terms[kVectors] = {get(right, k, 0), get(right, k, 1), get(right, k, 2)};
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        const Floats factor = splat(left(row, k));
#pragma GCC unroll 3
        for (std::size_t v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(factor, terms[v], sums[row][v]);
      }
    }
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kRows * kVectors; ++i)
      store(i / kVectors, i % kVectors, sums[i / kVectors][i % kVectors]);
  }

  // exp(x) for x up to 0, or NaN. Stopping at e^-50 keeps subnormal numbers, which are slow on some CPUs, out
  // of the products.
  static HWY_INLINE Floats weight(Floats x) {
    return hn::IfThenZeroElse(hn::Lt(x, splat(-50)), Exponential(x).value());
  }

  // Spare lanes repeat the last query.
  void start(std::size_t first, std::size_t count) {
    const std::size_t earlier = task_.rows.size() - task_.out.count;
    for (std::size_t lane = 0; lane < kQueries; ++lane) {
      const std::size_t query = first + std::min(lane, count - 1);
      const std::size_t position = earlier + query / group_;
      positions_[lane] = static_cast<float>(position);
      const bool has_sink = task_.sinks != nullptr;
      maximum_[lane] =
          has_sink ? task_.sinks[query % group_] / task_.scale : std::numeric_limits<float>::lowest();
      total_[lane] = has_sink ? 1 : 0;
      std::copy_n(task_.queries[task_.rows[position]] + query % group_ * width_, width_, staged_[lane]);
    }
    widen(staged_.view().transposed(), queries_, kQueries);
    std::fill(mixed_, scores_, 0.0F);
  }

  HWY_NOINLINE void score(std::span<const std::uint32_t> rows) {
    for (std::size_t first = 0; first < rows.size(); first += kRows) {
      const float* keys[kRows];
      for (std::size_t i = 0; i < kRows; ++i)
        keys[i] = task_.keys[rows[std::min(first + i, rows.size() - 1)]];
      float* const scores = scores_ + first * kQueries;
      multiply(
          width_, [&](std::size_t key, std::size_t k) HWY_ATTR { return keys[key][k]; }, queries_,
          [&](std::size_t key, std::size_t v, Floats sum) HWY_ATTR { put(scores, key, v, sum); });
    }
  }

  // The scores stay unscaled: exponentiate() scales their differences, which loses fewer digits.
  void cap(std::size_t keys) {
    const float limit = task_.softcap / task_.scale;
    for (std::size_t i = 0; i < keys * kVectors; ++i)
      put(scores_, 0, i, hn::Mul(splat(limit), tanh(hn::Mul(get(scores_, 0, i), splat(1 / limit)))));
  }

  void mask(std::size_t block, std::size_t keys, std::size_t window) {
    const Floats hidden = splat(-std::numeric_limits<float>::infinity());
    for (std::size_t key = 0; key < keys; ++key) {
      for (std::size_t v = 0; v < kVectors; ++v) {
        const Floats age = hn::Sub(get(positions_, 0, v), splat(static_cast<float>(block + key)));
        const auto seen = hn::And(hn::Ge(age, splat(0)), hn::Lt(age, splat(static_cast<float>(window))));
        put(scores_, key, v, hn::IfThenElse(seen, get(scores_, key, v), hidden));
      }
    }
  }

  // A block that is hidden from a query gives it weights of exactly 0 and a decay of exactly 1.
  HWY_NOINLINE void exponentiate(std::size_t keys) {
    float* const scores = scores_;
    const Floats scale = splat(task_.scale);
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Floats before = get(maximum_, 0, v);
      Floats most = before;
      for (std::size_t key = 0; key < keys; ++key) most = hn::Max(most, get(scores, key, v));
      Floats total = splat(0);
      for (std::size_t key = 0; key < keys; ++key) {
        const Floats share = weight(hn::Mul(hn::Sub(get(scores, key, v), most), scale));
        put(scores, key, v, share);
        total = hn::Add(total, share);
      }
      const Floats decay = weight(hn::Mul(hn::Sub(before, most), scale));
      put(maximum_, 0, v, most);
      put(decay_, 0, v, decay);
      put(total_, 0, v, hn::MulAdd(get(total_, 0, v), decay, total));
    }
  }

  // Past the head's width this reads the padding of a row, into sums that nothing uses.
  HWY_NOINLINE void mix(std::span<const std::uint32_t> rows) {
    const float* values[kKeyBlock];
    for (std::size_t key = 0; key < rows.size(); ++key) values[key] = task_.values[rows[key]];
    for (std::size_t first = 0; first < value_width_; first += kRows) {
      float* const mixed = mixed_ + first * kQueries;
      multiply(
          rows.size(), [&](std::size_t i, std::size_t key) HWY_ATTR { return (values[key] + first)[i]; },
          scores_,
          [&](std::size_t i, std::size_t v, Floats sum)
              HWY_ATTR { put(mixed, i, v, hn::MulAdd(get(mixed, i, v), get(decay_, 0, v), sum)); });
    }
  }

  void finish(std::size_t first, std::size_t count) {
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Floats factor = hn::Div(splat(1), get(total_, 0, v));
      for (std::size_t i = 0; i < value_width_; ++i) put(mixed_, i, v, hn::Mul(get(mixed_, i, v), factor));
    }
    widen(MatrixView::of(mixed_, value_width_, kQueries, kQueries).transposed(), staged_.data,
          staged_.stride);
    for (std::size_t query = first; query < first + count; ++query)
      std::copy_n(staged_[query - first], value_width_,
                  task_.out[query / group_] + query % group_ * value_width_);
  }

  const AttentionTask& task_;
  std::size_t width_;
  std::size_t value_width_;
  std::size_t group_;
  Rows staged_;     // a row for each query, on the way in and out
  float* queries_;  // [width, queries]
  float* mixed_;    // [width, queries]
  float* scores_;   // [keys of a block, queries]
  float positions_[kQueries];
  float maximum_[kQueries];
  float total_[kQueries];
  float decay_[kQueries];  // of the earlier blocks' sums, now that the maximum has grown
};

void attend_by_tiles(const AttentionTask& task, Buffer<float>& scratch) {
  QueryTile tile(task, scratch);
  const std::size_t queries = task.out.count * (task.queries.width / task.keys.width);
  for (std::size_t first = 0; first < queries; first += QueryTile::kQueries)
    tile.run(first, std::min(QueryTile::kQueries, queries - first));
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void attend(const AttentionTask& task, Buffer<float>& scratch, CpuLevel level) {
  TESSERA_KERNEL(level, attend_by_tiles)(task, scratch);
}

}  // namespace tessera
#endif
