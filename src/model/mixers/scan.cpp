#include "model/mixers/scan.h"

#include <algorithm>
#include <map>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/mixers/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

constexpr std::size_t kStripVectors = 4;
constexpr std::size_t kStrip = kStripVectors * kLanes;

template <class Work>
HWY_INLINE void each_vector(const Work& work) {
#pragma GCC unroll 4
  for (std::size_t v = 0; v < kStripVectors; ++v) work(v);
}

// A strip of the state's columns.
template <bool Corrects>
struct StateStrip {
  float* state;
  std::size_t height;
  Floats known[kStripVectors] = {};  // key * S, for the token that comes next

  // The first token of a branch has nobody to do this for it.
  HWY_INLINE void recall(const float* key) {
    each_vector([&](std::size_t v) HWY_ATTR { known[v] = splat(0); });
    for (std::size_t k = 0; Corrects && k < height; ++k) {
      each_vector([&](std::size_t v) HWY_ATTR {
        known[v] = hn::MulAdd(splat(key[k]), hn::Load(FloatTag(), state + k * kStrip + v * kLanes), known[v]);
      });
    }
  }

  // One sweep updates the state, reads it for the query, and does recall(next_key). `strip` holds the values,
  // and then the output.
  HWY_INLINE void step(const ScanTask& task, std::size_t row, const float* next_key, float* strip) {
    const FloatTag d;
    const float* key = task.keys[row];
    const float* query = task.queries[row];
    const Floats decay = splat(*task.decays[row]);
    Floats changes[kStripVectors];
    Floats sums[kStripVectors];
    Floats next[kStripVectors];
    each_vector([&](std::size_t v) HWY_ATTR {
      changes[v] =
          hn::Mul(hn::NegMulAdd(decay, known[v], hn::LoadU(d, strip + v * kLanes)), splat(*task.rates[row]));
      sums[v] = next[v] = splat(0);
    });
    float* const first = state;
    const std::size_t count = height;
#pragma GCC unroll 2
    for (std::size_t k = 0; k < count; ++k) {
      each_vector([&](std::size_t v) HWY_ATTR {
        float* const entries = first + k * kStrip + v * kLanes;
        const Floats updated = hn::MulAdd(splat(key[k]), changes[v], hn::Mul(hn::Load(d, entries), decay));
        hn::Store(updated, d, entries);
        sums[v] = hn::MulAdd(splat(query[k]), updated, sums[v]);
        if constexpr (Corrects) next[v] = hn::MulAdd(splat(next_key[k]), updated, next[v]);
      });
    }
    each_vector([&](std::size_t v) HWY_ATTR {
      hn::StoreU(sums[v], d, strip + v * kLanes);
      known[v] = next[v];
    });
  }
};

// A head's rows lie pages apart, where the hardware does not look for them.
HWY_INLINE void prefetch_row(const ScanTask& task, std::size_t row, std::size_t column) {
  constexpr std::size_t kLine = 64 / sizeof(float);
  for (std::size_t k = 0; k < task.keys.width; k += kLine) {
    __builtin_prefetch(task.keys[row] + k);
    __builtin_prefetch(task.queries[row] + k);
  }
  for (std::size_t i = column; i < std::min(column + kStrip, task.values.width); i += kLine) {
    __builtin_prefetch(task.values[row] + i);
    __builtin_prefetch(task.out[row] + i, 1);
  }
  __builtin_prefetch(task.decays[row]);
  __builtin_prefetch(task.rates[row]);
}

// The state after a row is saved if a later branch starts from it.
template <bool Corrects>
[[gnu::flatten]] void scan_strips(const Batch& batch, const ScanTask& task, Buffer<float>& scratch) {
  constexpr std::size_t kRowsAhead = 4;
  const auto continues = [&](std::size_t row) { return row != 0 && batch.parent(row) == row - 1; };
  const std::size_t size = task.keys.width * kStrip;
  std::map<std::size_t, std::size_t> saved = {{Batch::kRoot, size}};  // where in `scratch`, by row
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    if (!continues(row)) saved.emplace(batch.parent(row), (saved.size() + 1) * size);
  }
  scratch.clear();
  scratch.resize((saved.size() + 1) * size);
  float* const state = scratch.data();
  std::fill_n(state + size, size, 0.0F);

  const std::size_t last = batch.rows() - 1;
  for (std::size_t column = 0; column < task.values.width; column += kStrip) {
    const std::size_t width = std::min(kStrip, task.values.width - column);
    StateStrip<Corrects> columns{state, task.keys.width};
    auto next_saved = saved.begin();
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      prefetch_row(task, std::min(row + kRowsAhead, last), column);
      if (!continues(row)) {
        std::copy_n(state + saved[batch.parent(row)], size, state);
        columns.recall(task.keys[row]);
      }
      float strip[kStrip] = {};
      std::copy_n(task.values[row] + column, width, strip);
      columns.step(task, row, task.keys[std::min(row + 1, last)], strip);
      std::copy_n(strip, width, task.out[row] + column);
      if (next_saved->first == row) std::copy_n(state, size, state + next_saved++->second);
    }
  }
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void scan(const Batch& batch, const ScanTask& task, Buffer<float>& scratch, CpuLevel level) {
  const auto kernel =
      task.corrects ? TESSERA_KERNEL(level, scan_strips<true>) : TESSERA_KERNEL(level, scan_strips<false>);
  kernel(batch, task, scratch);
}

// Columns of the state do not affect each other, so a head makes several tasks.
void scan_heads(const Batch& batch, const std::vector<ScanTask>& heads, Workspace& workspace) {
  constexpr std::size_t kColumns = 64;
  const std::size_t width = heads[0].values.width;
  const std::size_t parts = divide_up(width, kColumns);
  workspace.for_each(heads.size() * parts, [&](std::size_t index, Scratch& scratch) {
    ScanTask task = heads[index / parts];
    const std::size_t first = index % parts * kColumns;
    task.values = task.values.columns(first, std::min(kColumns, width - first));
    task.out = task.out.columns(first, task.values.width);
    scan(batch, task, scratch.kernel);
  });
}

}  // namespace tessera
#endif
