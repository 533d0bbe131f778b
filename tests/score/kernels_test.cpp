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
