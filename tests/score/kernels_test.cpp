#include "score/kernels.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "score/partials.h"
#include "support/catch.h"

using namespace tessera;

namespace {

MaxAndSum reduce(const std::vector<float>& logits, CpuLevel level) {
  return logit_kernels(level).reduce_row(reinterpret_cast<const char*>(logits.data()), ElementType::f32,
                                         logits.size());
}

}  // namespace

TEST_CASE("a row's sum matches float64 wherever its first logits lie") {
  const float centre = GENERATE(0.0F, -110.0F, 9e5F, -3e6F);
  const float first_below = GENERATE(0.0F, 50.0F, 60.0F, 90.0F, 1e9F, -kMinusInfinity);
  const std::size_t count = GENERATE(17, 64, 8191);
  std::mt19937 random(count);
  std::vector<float> logits(count);
  for (float& z : logits) z = centre + std::normal_distribution<float>(0, 3)(random);
  for (std::size_t i = 0; i < 16; ++i) logits[i] -= first_below;

  const float max = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const double z : logits) sum += std::exp(z - max);
  for (const CpuLevel level : runnable_cpu_levels()) {
    CAPTURE(centre, first_below, count, level);
    CHECK(reduce(logits, level).max == max);
    CHECK(std::abs(reduce(logits, level).sum_exp / sum - 1) < 1e-5);
  }
}

TEST_CASE("both layouts of a pair of tiles match the scalar reference") {
  constexpr std::size_t kTokens = 19;
  constexpr std::size_t kStride = 32;
  const std::size_t count = GENERATE(1, 17, 300);
  std::mt19937 random(count);
  std::vector<float> tiles[2];
  for (std::vector<float>& tile : tiles) {
    // Whole numbers give ties for the maximum.
    for (std::size_t i = 0; i < count * kStride; ++i)
      tile.push_back(std::round(std::normal_distribution<float>(-100, 2)(random)));
  }
  for (std::size_t i = kStride; i < count * kStride; i += 7) tiles[0][i] = tiles[1][i] = kMinusInfinity;
  const MatrixView model = MatrixView::of(tiles[0].data(), count, kTokens, kStride);
  const MatrixView baseline = MatrixView::of(tiles[1].data(), count, kTokens, kStride);

  for (const CpuLevel level : runnable_cpu_levels()) {
    const LogitKernels& kernels = logit_kernels(level);
    float max[2][kStride];
    float sum_exp[kStride];
    Divergence columns[kTokens];
    kernels.reduce_columns(model, max[0], sum_exp);
    kernels.reduce_columns(baseline, max[1], sum_exp);
    kernels.compare_columns(model, baseline, max[0], max[1], columns);
    for (std::size_t token = 0; token < kTokens; ++token) {
      std::vector<float> z;
      std::vector<float> b;
      for (std::size_t id = 0; id < count; ++id) {
        z.push_back(tiles[0][id * kStride + token]);
        b.push_back(tiles[1][id * kStride + token]);
      }
      const double expected =
          scalar_sum_log_ratio(MatrixView::of(z.data(), 1, count, 0), MatrixView::of(b.data(), 1, count, 0),
                               max[0][token], max[1][token]);
      for (const Divergence got :
           {columns[token], kernels.compare_rows(z, b, max[0][token], max[1][token])}) {
        CAPTURE(count, level, token);
        CHECK(std::abs(got.sum_log_ratio - expected) < 2e-5 * sum_exp[token]);
        CHECK(got.best == std::ranges::max_element(z) - z.begin());
        CHECK(got.baseline_best == std::ranges::max_element(b) - b.begin());
      }
    }
  }
}

TEST_CASE("a certain token has a sum of exactly 1, and NaN anywhere reaches the sum") {
  for (const CpuLevel level : runnable_cpu_levels()) {
    for (std::size_t place = 0; place < 150; ++place) {
      std::vector<float> logits(150, -30);
      logits[place] = 0.1F * static_cast<float>(place);
      CHECK(reduce(logits, level).sum_exp == 1);
      for (const float spoiler : {NAN, -NAN, INFINITY}) {
        logits[place] = spoiler;
        CHECK(std::isnan(reduce(logits, level).sum_exp));
      }
    }
  }
}
