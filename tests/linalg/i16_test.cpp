// The 16-bit integer back ends: against their scalar reference bit for bit, and at the limits of their range.
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "linalg/matmul.h"
#include "support/catch.h"
#include "support/random_matrix.h"

using namespace tessera;
using test::RandomMatrix;

namespace {

std::vector<const MatmulBackend*> i16_backends_here() {
  std::vector<const MatmulBackend*> all;
  for (const MatmulBackend* backend : matmul_backends()) {
    if (backend->traits().precision == Precision::i16 && backend->runs_at(cpu_level()))
      all.push_back(backend);
  }
  return all;
}

std::vector<float> product(const MatrixView& left, const MatrixView& right, const MatmulBackend& backend,
                           bool accumulate = false) {
  std::vector<float> out(left.rows * right.columns, 0.3F);
  Matmul().multiply(left, PackedMatrix(right, backend),
                    {.data = out.data(), .stride = right.columns, .accumulate = accumulate});
  return out;
}

float dot(const std::vector<float>& a, const std::vector<float>& b, const MatmulBackend& backend) {
  return product(MatrixView::of(a.data(), 1, a.size(), 0), MatrixView::of(b.data(), b.size(), 1, 1),
                 backend)[0];
}

}  // namespace

TEST_CASE("every i16 back end gives the bits of the scalar reference") {
  const MatmulBackend& scalar = choose_backend(Precision::i16, CpuLevel::portable);
  REQUIRE(scalar.traits().name == "i16-scalar");
  std::mt19937 random(1);
  for (const std::size_t depth : {1, 15, 256, 257, 576, 769, 1600}) {
    const RandomMatrix left(13 + random() % 24, depth, random);
    const RandomMatrix right(depth, 32 + random() % 40, random);
    const bool accumulate = depth % 2 == 0;
    const std::vector<float> expected = product(left.view, right.view, scalar, accumulate);
    for (const MatmulBackend* backend : i16_backends_here()) {
      if (backend->traits().name.starts_with("winograd")) continue;  // it has a lower limit, and its own test
      CAPTURE(backend->traits().name, depth);
      CHECK((product(left.view, right.view, *backend, accumulate) == expected));
    }
  }
}

TEST_CASE("a block times itself, the largest sum there is, does not overflow") {
  std::mt19937 random(2);
  for (const MatmulBackend* backend : i16_backends_here()) {
    for (std::size_t filled = 1; filled <= kI16Block; ++filled) {
      std::vector<float> values(kI16Block);
      double squares = 0;
      for (std::size_t i = 0; i < filled; ++i) {
        // Most of these round down in the estimate of the norm.
        values[i] = i == 0 ? -1 : (static_cast<float>(filled % 3 == 0 ? 254 : random() % 40) + 0.499F) / 255;
        squares += static_cast<double>(values[i]) * values[i];
      }
      CAPTURE(backend->traits().name, filled);
      CHECK(dot(values, values, *backend) == Approx(squares).epsilon(5e-4));
    }
  }
}

TEST_CASE("i16 takes zeros and any magnitude, and turns NaN and infinity into NaN") {
  for (const MatmulBackend* backend : i16_backends_here()) {
    CAPTURE(backend->traits().name);
    const std::vector<float> ones(200, 1);
    CHECK(dot(std::vector<float>(200), ones, *backend) == 0);
    CHECK(std::abs(dot(ones, std::vector<float>(200, 1e-42F), *backend)) < 1e-38);
    CHECK(dot(std::vector<float>(200, 1e-30F), std::vector<float>(200, 1e30F), *backend) ==
          Approx(200).epsilon(5e-4));
    for (const float spoiler : {NAN, INFINITY, -INFINITY}) {
      for (const std::size_t place : {0, 77, 199}) {
        std::vector<float> spoiled = ones;
        spoiled[place] = spoiler;
        CHECK(std::isnan(dot(spoiled, ones, *backend)));
        CHECK(std::isnan(dot(ones, spoiled, *backend)));
      }
    }
  }
}

TEST_CASE("rounding() predicts the errors of both coarse precisions") {
  constexpr std::size_t kSide = 32;
  constexpr std::size_t kDepth = 512;
  std::mt19937 random(3);
  std::vector<float> values(2 * kSide * kDepth);
  for (float& value : values) value = std::normal_distribution<float>()(random);
  const MatrixView left = MatrixView::of(values.data(), kSide, kDepth, kDepth);
  const MatrixView right = MatrixView::of(&values[kSide * kDepth], kDepth, kSide, kSide);
  const std::vector<float> fine = product(left, right, choose_backend(Precision::f32));
  for (const Precision precision : {Precision::bf16, Precision::i16}) {
    const std::vector<float> coarse = product(left, right, choose_backend(precision));
    double squares = 0;
    for (std::size_t i = 0; i < fine.size(); ++i) squares += std::pow(coarse[i] - fine[i], 2);
    const Rounding rounding = choose_backend(precision).rounding();
    const double ratio =
        std::sqrt(squares / fine.size()) / (rounding.error * std::sqrt(kDepth * rounding.block));
    CHECK((ratio > 0.8 && ratio < 1.05));
  }
}
