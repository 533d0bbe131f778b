// Winograd's inner product, on operands that are built against it. matmul_test.cpp has the ordinary ones.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "linalg/backends.h"
#include "linalg/matmul.h"
#include "linalg/quantize.h"
#include "support/catch.h"

using namespace tessera;

namespace {

std::vector<const MatmulBackend*> winograd_backends_here(Precision precision) {
  std::vector<const MatmulBackend*> all;
  for (const MatmulBackend* backend : matmul_backends()) {
    const MatmulBackend::Traits& traits = backend->traits();
    if (traits.name.starts_with("winograd") && traits.precision == precision && backend->runs_at(cpu_level()))
      all.push_back(backend);
  }
  REQUIRE(!all.empty());
  return all;
}

// Rows of these kinds in turn, each at a magnitude of its own. Both operands are such rows.
struct AwkwardRows {
  enum Kind : std::uint8_t { normal, zeros, outliers, two_peaks, far_from_zero, kinds };

  AwkwardRows(std::size_t count, std::size_t depth, std::mt19937& random)
      : values(count * depth), view(MatrixView::of(values.data(), count, depth, depth)) {
    for (std::size_t row = 0; row < count; ++row) {
      const float magnitude = std::pow(10.0F, std::uniform_real_distribution<float>(-14, 14)(random));
      for (std::size_t k = 0; k < depth; ++k) {
        const float noise = std::normal_distribution<float>()(random);
        const float choices[] = {noise, 0, random() % 100 == 0 ? 3000 * noise : noise, k < 4 ? 1.0F : 0,
                                 5 + noise};
        values[row * depth + k] = magnitude * choices[row % kinds];
      }
    }
  }

  std::vector<float> values;
  MatrixView view;
};

std::vector<float> product_of(const AwkwardRows& left, const AwkwardRows& right,
                              const MatmulBackend& backend) {
  std::vector<float> out(left.view.rows * right.view.rows, NAN);
  Matmul().multiply(left.view, PackedMatrix(right.view.transposed(), backend), {out.data(), right.view.rows});
  return out;
}

}  // namespace

TEST_CASE("in f32, Winograd's error is a few roundings of the norms' product, and zeros give zeros") {
  std::mt19937 random(1);
  for (const std::size_t depth : {1, 2, 3, 50, 256, 257, 700}) {
    const AwkwardRows left(21, depth, random);
    const AwkwardRows right(37, depth, random);
    for (const MatmulBackend* backend : winograd_backends_here(Precision::automatic)) {
      const std::vector<float> out = product_of(left, right, *backend);
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < out.size(); ++i) {
        double sum = 0;
        double squares[2] = {};
        for (std::size_t k = 0; k < depth; ++k) {
          const double a = left.values[i / 37 * depth + k];
          const double b = right.values[i % 37 * depth + k];
          sum += a * b;
          squares[0] += a * a;
          squares[1] += b * b;
        }
        wrong += !(std::abs(out[i] - sum) <= 1e-6 * std::sqrt(squares[0] * squares[1]));
      }
      CAPTURE(backend->traits().name, depth);
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("in f32, Winograd's tiles for AVX2 and AVX-512 give the same bits") {
  if (cpu_level() < CpuLevel::avx512) {
    skip("needs AVX-512");
    return;
  }
  std::mt19937 random(2);
  const AwkwardRows left(29, 600, random);
  const AwkwardRows right(70, 600, random);
  CHECK((product_of(left, right, backend_named("winograd-f32-avx512")) ==
         product_of(left, right, backend_named("winograd-f32-wide"))));
}

TEST_CASE("in integers, Winograd gives the bits of the plain sum, also where both sides are at their limit") {
  std::mt19937 random(3);
  for (const std::size_t depth : {1, 5, 50, 256, 257, 513, 1100}) {
    const AwkwardRows left(21, depth, random);
    const AwkwardRows right(37, depth, random);
    std::vector<float> expected(left.view.rows * right.view.rows);
    for (std::size_t first = 0; first < depth; first += kI16Block) {
      const std::size_t size = std::min(kI16Block, depth - first);
      std::int16_t integers[2][37][kI16Block];
      float steps[2][37];
      for (const int side : {0, 1}) {
        const MatrixView& rows = (side == 0 ? left : right).view;
        Quantizer{CpuLevel::portable, 16383}.rows(rows.block(0, first, rows.rows, size),
                                                  {integers[side][0], kI16Block, kI16Grain, steps[side]});
      }
      for (std::size_t i = 0; i < expected.size(); ++i) {
        std::int64_t sum = 0;
        for (std::size_t k = 0; k < size; ++k)
          sum += std::int64_t{integers[0][i / 37][k]} * integers[1][i % 37][k];
        expected[i] = std::fma(static_cast<float>(sum) * steps[1][i % 37], steps[0][i / 37], expected[i]);
      }
    }
    for (const MatmulBackend* backend : winograd_backends_here(Precision::i16)) {
      CAPTURE(backend->traits().name, depth);
      CHECK((product_of(left, right, *backend) == expected));
    }
  }
}

TEST_CASE("under Winograd, NaN and infinity spoil their own row or column, and no other") {
  const Precision precision = GENERATE(Precision::automatic, Precision::i16);
  const float spoiler = GENERATE(NAN, INFINITY);
  std::mt19937 random(4);
  AwkwardRows left(11, 300, random);
  AwkwardRows right(11, 300, random);
  for (const std::size_t row : {0, 1, 2})
    left.values[row * 301] = right.values[row * 300 + 297 + row] = spoiler;
  for (const MatmulBackend* backend : winograd_backends_here(precision)) {
    const std::vector<float> out = product_of(left, right, *backend);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < out.size(); ++i) wrong += std::isnan(out[i]) != (i / 11 < 3 || i % 11 < 3);
    CAPTURE(backend->traits().name, spoiler);
    CHECK(wrong == 0);
  }
}

TEST_CASE("only a CPU with spare adders gets Winograd, and never at f32") {
  for (const CpuLevel level : runnable_cpu_levels()) {
    const auto is_winograd = [&](Precision precision) {
      return choose_backend(precision, level).traits().name.starts_with("winograd");
    };
    CHECK(!is_winograd(Precision::f32));
    CHECK(is_winograd(Precision::automatic) == (has_spare_adders() && level >= CpuLevel::avx512));
    CHECK(is_winograd(Precision::i16) ==
          (has_spare_adders() && has_extension(CpuExtension::avx512_vnni, level)));
  }
}
