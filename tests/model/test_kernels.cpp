// Each vector kernel against its plain formula in double precision, and the sharing of rows in a batch.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "model/batch.h"
#include "model/kernels.h"
#include "model/model.h"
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
    default:
      return x;
  }
}

double plain_normal(const std::vector<double>& row, std::size_t i, double epsilon) {
  const double mean = std::accumulate(row.begin(), row.end(), 0.0) / row.size();
  double variance = 0;
  for (const double x : row) variance += (x - mean) * (x - mean) / row.size();
  return (row[i] - mean) / std::sqrt(variance + epsilon);
}

double plain_softmax(std::span<const double> row, std::size_t i, double scale) {
  double sum = 0;
  for (const double x : row) sum += std::exp(scale * (x - row[i]));
  return 1 / sum;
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
       {Activation::none, Activation::gelu_tanh, Activation::gelu_erf, Activation::relu, Activation::silu}) {
    const Sample x(20, width, 0, spread);
    kernels.add_bias(x.rows, bias.rows.data, kind);
    CHECK(x.worst_error([&](auto r, auto i) {
      return plain_activation(kind, x.before[r][i] + bias.before[0][i]);
    }) < 1e-6);
  }

  const Sample gain(1, width, 1, 0.1F);
  const Sample x(3, width, 30 * spread, spread);
  kernels.layer_norm(x.rows, gain.rows.data, bias.rows.data, 0.01F, x.rows);
  CHECK(x.worst_error([&](auto r, auto i) {
    return plain_normal(x.before[r], i, 0.01) * gain.before[0][i] + bias.before[0][i];
  }) < 1e-4);

  const Sample scores(width, width, -1000, spread);
  std::vector<float> sums(width);
  kernels.causal_exponentials(scores.rows, 1, 0.5F, sums.data());
  CHECK(scores.worst_error([&](auto r, auto i) {
    return i > r ? 0 : plain_softmax(std::span(scores.before[r]).first(r + 1), i, 0.5) * sums[r];
  }) < 1e-6);
}

TEST_CASE("a sequence shares its start with the one before") {
  using Ids = std::vector<std::uint32_t>;
  Batch batch;
  batch.add(Ids{7, 8, 9}, 2);
  CHECK(batch.rows_for(Ids{7, 8, 5, 6}) == 2);
  batch.add(Ids{7, 8, 5, 6}, 3);
  batch.add(Ids{7, 8}, 1);
  batch.add(Ids{8, 8}, 1);

  CHECK(batch.rows() == 7);
  CHECK(batch.sequences()[1].rows == Ids{0, 1, 3, 4});
  CHECK(batch.sequences()[2].own_rows.count == 0);
  CHECK(batch.position(3) == 2);
  CHECK(batch.position(5) == 0);
  CHECK(Ids(batch.outputs().begin(), batch.outputs().end()) == Ids{1, 2, 1, 3, 4, 1, 6});
}

}  // namespace tessera
