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

// One token, for a strip of the state's columns. `strip` holds the values, and then the output.
void scan_token(const ScanTask& task, std::size_t row, float* state, float* strip) {
  const FloatTag d;
  const float* key = task.keys[row];
  const float* query = task.queries[row];
  const Floats decay = splat(*task.decays[row]);
  const auto each_vector = [](const auto& work) HWY_ATTR {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kStripVectors; ++v) work(v);
  };

  Floats sums[kStripVectors];
  each_vector([&](std::size_t v) HWY_ATTR { sums[v] = splat(0); });
  for (std::size_t k = 0; task.corrects && k < task.keys.width; ++k) {
    each_vector([&](std::size_t v) HWY_ATTR {
      sums[v] = hn::MulAdd(splat(key[k]), hn::Load(d, state + k * kStrip + v * kLanes), sums[v]);
    });
  }

  Floats changes[kStripVectors];
  each_vector([&](std::size_t v) HWY_ATTR {
    changes[v] =
        hn::Mul(hn::NegMulAdd(decay, sums[v], hn::LoadU(d, strip + v * kLanes)), splat(*task.rates[row]));
    sums[v] = splat(0);
  });
  for (std::size_t k = 0; k < task.keys.width; ++k) {
    const Floats key_k = splat(key[k]);
    const Floats query_k = splat(query[k]);
    each_vector([&](std::size_t v) HWY_ATTR {
      float* const entries = state + k * kStrip + v * kLanes;
      const Floats updated = hn::MulAdd(key_k, changes[v], hn::Mul(hn::Load(d, entries), decay));
      hn::Store(updated, d, entries);
      sums[v] = hn::MulAdd(query_k, updated, sums[v]);
    });
  }
  each_vector([&](std::size_t v) HWY_ATTR { hn::StoreU(sums[v], d, strip + v * kLanes); });
}

// The state after a row is saved if a later branch starts from it.
[[gnu::flatten]] void scan_strips(const Batch& batch, const ScanTask& task, Buffer<float>& scratch) {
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

  for (std::size_t column = 0; column < task.values.width; column += kStrip) {
    const std::size_t width = std::min(kStrip, task.values.width - column);
    auto next_saved = saved.begin();
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      if (!continues(row)) std::copy_n(state + saved[batch.parent(row)], size, state);
      float strip[kStrip] = {};
      std::copy_n(task.values[row] + column, width, strip);
      scan_token(task, row, state, strip);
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
  TESSERA_KERNEL(level, scan_strips)(batch, task, scratch);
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
