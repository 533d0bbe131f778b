// Each vector kernel against its plain formula in double precision.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "model/kernels.h"
#include "model/mixers/attention_kernel.h"
#include "model/mixers/scan.h"
#include "support/catch.h"

namespace tessera {
namespace {

constexpr float kUntouched = 12345;

// Random rows, between which lies a value that no kernel may change or be swayed by.
struct Sample {
  Sample(std::size_t count, std::size_t width, float mean, float spread)
      : rows(buffer.reset(count, width + 1)) {
    rows.width = width;
    std::mt19937 random(width);
    std::normal_distribution<float> normal(mean, spread);
    std::fill_n(rows.data, count * rows.stride, kUntouched);
    for (std::size_t r = 0; r < count; ++r) {
      std::generate_n(rows[r], width, [&] { return normal(random); });
      before.emplace_back(rows[r], rows[r] + width);
    }
  }

  // Relative to 1, or to the expected value where that is larger.
  template <class Expected>
  double worst_error(const Expected& expected) const {
    double worst = 0;
    for (std::size_t r = 0; r < rows.count; ++r) {
      for (std::size_t i = 0; i < rows.stride; ++i) {
        const double right = i < rows.width ? expected(r, i) : kUntouched;
        const double error = std::abs(rows[r][i] - right) / std::max(1.0, std::abs(right));
        worst = std::isnan(error) ? INFINITY : std::max(worst, error);
      }
    }
    return worst;
  }

  RowBuffer buffer;
  Rows rows;
  std::vector<std::vector<double>> before;
};

double plain_activation(Activation kind, double x) {
  switch (kind) {
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::gelu_erf:
      return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::gelu_sigmoid:
      return x / (1 + std::exp(-1.702 * x));
    case Activation::relu_squared:
      return x > 0 ? x * x : 0;
    case Activation::sigmoid:
      return 1 / (1 + std::exp(-x));
    default:
      return x;
  }
}

double plain_normal(NormKind kind, const std::vector<double>& row, std::size_t i, double epsilon) {
  const double mean = kind == NormKind::rms ? 0 : std::accumulate(row.begin(), row.end(), 0.0) / row.size();
  double variance = 0;
  for (const double x : row) variance += (x - mean) * (x - mean) / row.size();
  return (row[i] - mean) / std::sqrt(variance + epsilon);
}

// One element of the output of the token at `position`.
double plain_attention(const AttentionTask& task, std::size_t position, std::size_t column) {
  const std::size_t width = task.keys.width;
  const float* query = task.queries[task.rows[position]] + column / width * width;
  double total = 0;
  double mixed = 0;
  for (std::size_t other = 0; other <= position; ++other) {
    if (task.window != 0 && position - other >= task.window) continue;
    double score = task.scale * std::inner_product(query, query + width, task.keys[task.rows[other]], 0.0);
    if (task.softcap != 0) score = task.softcap * std::tanh(score / task.softcap);
    total += std::exp(score);
    mixed += std::exp(score) * task.values[task.rows[other]][column % width];
  }
  return mixed / total;
}

// One element of the output of a row, from a state that starts at zero at the root.
double plain_scan(const Batch& batch, const ScanTask& task, std::size_t last, std::size_t column) {
  std::vector<std::size_t> path;
  for (std::size_t row = last; row != Batch::kRoot; row = batch.parent(row)) path.insert(path.begin(), row);
  std::vector<double> state(task.keys.width);
  for (const std::size_t row : path) {
    for (double& entry : state) entry *= *task.decays[row];
    const double known =
        task.corrects ? std::inner_product(state.begin(), state.end(), task.keys[row], 0.0) : 0;
    for (std::size_t k = 0; k < state.size(); ++k)
      state[k] += task.keys[row][k] * *task.rates[row] * (task.values[row][column] - known);
  }
  return std::inner_product(state.begin(), state.end(), task.queries[last], 0.0);
}

}  // namespace

TEST_CASE("layer kernels equal their formulas at every level and width") {
  const CpuLevel level = GENERATE(from_range(runnable_cpu_levels()));
  const std::size_t width = GENERATE(3, 8, 15, 16, 17, 100);
  const float spread = GENERATE(1.0F, 300.0F);
  CAPTURE(name_of(level), width, spread);
  const LayerKernels kernels = layer_kernels(level);
  const Sample bias(1, width, 0, 1);

  for (const Activation kind :
       {Activation::none, Activation::gelu_tanh, Activation::gelu_erf, Activation::relu, Activation::silu,
        Activation::gelu_sigmoid, Activation::relu_squared, Activation::sigmoid}) {
    const Sample x(20, width, 0, spread);
    kernels.add_bias(x.rows, bias.rows.data, kind);
    CHECK(x.worst_error([&](auto r, auto i) {
      return plain_activation(kind, x.before[r][i] + bias.before[0][i]);
    }) < 1e-6);

    const Sample gates(20, width, 0, spread);
    const Sample values(20, width, 1, 0.1F);
    kernels.gate(gates.rows, values.rows, kind);
    CHECK(gates.worst_error([&](auto r, auto i) {
      return plain_activation(kind, gates.before[r][i]) * values.before[r][i];
    }) < 1e-6);
  }

  const Sample taps(2, width, 0, 1);
  const Sample recent(2, width, 0, 1);
  const Sample sums(1, width, 0, 1);
  kernels.weigh_rows(std::vector<const float*>{recent.rows[1], recent.rows[0]}, taps.rows, sums.rows.row(0));
  CHECK(sums.worst_error([&](auto, auto i) {
    return taps.before[0][i] * recent.before[1][i] + taps.before[1][i] * recent.before[0][i];
  }) < 1e-6);

  const Sample gain(1, width, 1, 0.1F);
  for (const NormKind kind : {NormKind::layer, NormKind::rms}) {
    const Sample x(3, width, 30 * spread, spread);
    kernels.normalize(kind, x.rows, gain.rows.data, bias.rows.data, 0.01F, x.rows);
    CHECK(x.worst_error([&](auto r, auto i) {
      return plain_normal(kind, x.before[r], i, 0.01) * gain.before[0][i] + bias.before[0][i];
    }) < 1e-4);
  }
}

TEST_CASE("tiled attention equals its formula, and a token's bits do not depend on its task") {
  constexpr std::size_t kTokens = 150;
  const CpuLevel level = GENERATE(from_range(runnable_cpu_levels()));
  const auto [width, group] = GENERATE(table<std::size_t, std::size_t>({{3, 1}, {16, 3}, {10, 2}}));
  const auto [window, softcap, scale] = GENERATE(
      table<std::size_t, float, float>({{0, 0, 0.3F}, {0, 0, 9}, {1, 0, 1}, {64, 2, 1}, {71, 0, 1}}));
  CAPTURE(name_of(level), width, group, window, softcap, scale);
  std::vector<std::uint32_t> rows(kTokens);
  std::iota(rows.rbegin(), rows.rend(), 0);
  const Sample queries(kTokens, group * width, 0.1F, 1);
  const Sample keys_values(2 * kTokens, width, 0, 1);
  const Sample out(kTokens, group * width, 0, 1);
  AttentionTask task{queries.rows,
                     keys_values.rows,
                     keys_values.rows.range(kTokens, kTokens),
                     rows,
                     out.rows,
                     scale,
                     softcap,
                     window};
  Buffer<float> scratch;
  attend(task, scratch, level);
  CHECK(out.worst_error([&](auto r, auto i) { return plain_attention(task, r, i); }) < 3e-5);

  const Sample few(7, group * width, 0, 1);
  task.rows = task.rows.first(131);
  task.out = few.rows;
  attend(task, scratch, level);
  CHECK(few.worst_error([&](auto r, auto i) { return out.rows[124 + r][i]; }) == 0);
}

TEST_CASE("the scan equals its formula along every branch of a random trie") {
  const CpuLevel level = GENERATE(from_range(runnable_cpu_levels()));
  const std::size_t width = GENERATE(3, 32, 70);
  const bool corrects = GENERATE(false, true);
  CAPTURE(name_of(level), width, corrects);
  Batch batch(SIZE_MAX);
  std::mt19937 random(width);
  for (int i = 0; i < 12; ++i) {
    std::vector<std::uint32_t> ids(1 + random() % 12);
    for (std::uint32_t& id : ids) id = random() % 2;
    batch.add(ids, {});
  }
  const Sample queries_keys(2 * batch.rows(), 5, 0, 0.4F);
  const Sample values(batch.rows(), width, 0, 1);
  const Sample factors(batch.rows(), 2, 0.7F, 0.1F);
  const Sample out(batch.rows(), width, 0, 1);
  const ScanTask task{queries_keys.rows,
                      queries_keys.rows.range(batch.rows(), batch.rows()),
                      values.rows,
                      factors.rows.head(0, 1),
                      factors.rows.head(1, 1),
                      out.rows,
                      corrects};
  Buffer<float> scratch;
  scan(batch, task, scratch, level);
  CHECK(out.worst_error([&](auto r, auto i) { return plain_scan(batch, task, r, i); }) < 1e-5);
}

}  // namespace tessera
