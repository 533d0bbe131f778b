#include "linalg/matmul.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include "base/threads.h"
#include "linalg/backends.h"
#include "linalg/dnnl.h"
#include "linalg/widen.h"
#include "support/catch.h"
#include "support/random_matrix.h"

using namespace tessera;
using test::RandomMatrix;

namespace {

BackendList runnable_backends() {
  BackendList all;
  for (const MatmulBackend* backend : matmul_backends()) {
    if (backend->runs_at(cpu_level())) all.push_back(backend);
  }
  return all;
}

// The scalar reference of what a precision keeps of a number.
double kept(double value, Precision precision) {
  const auto single = static_cast<float>(value);
  return precision == Precision::bf16 ? from_bf16(to_bf16(single)) : single;
}

// The greatest error, relative to the sum of the terms' sizes, of a GEMM of random shapes, types and orders.
double worst_error(const MatmulBackend& backend, std::mt19937& random, std::size_t depth) {
  const Precision precision = backend.traits().precision;
  const bool tall = random() % 4 == 0;
  const std::size_t rows = 1 + random() % (tall ? 900 : 26);
  const std::size_t all_columns = 1 + random() % (tall ? 5 : 150);
  const bool causal = random() % 3 == 0 && precision == Precision::f32;
  const RandomMatrix left(rows, causal ? random() % (depth + 1) : depth, random);
  const RandomMatrix right(depth, all_columns, random);
  PackedMatrix packed(right.view, backend);
  if (random() % 2 == 0) packed.pack_on_use(right.view, backend);
  const std::size_t first = random() % packed.panels() * packed.panel_width();
  const std::size_t columns = 1 + random() % (all_columns - first);
  const bool accumulate = random() % 2 == 0;

  const std::size_t stride = columns + 3;
  std::vector<float> out(rows * stride + stride, 1);
  std::vector<float> handed(out.size(), 1);
  Matmul().multiply(
      left.view, packed, {out.data(), stride, first, columns, accumulate}, [&](const MatmulTile& tile) {
        for (std::size_t i = 0; i < tile.rows * tile.columns; ++i) {
          const std::size_t row = i / tile.columns;
          const std::size_t column = i % tile.columns;
          float& seen = handed[(tile.first_row + row) * stride + tile.first_column - first + column];
          seen = seen == 1 ? tile.data[row * tile.stride + column] : NAN;
        }
      });
  REQUIRE((handed == out));  // each element once and finished, and nothing written outside

  double worst = 0;
  for (int sample = 0; sample < 60; ++sample) {
    const std::size_t row = sample == 0 ? rows - 1 : random() % rows;
    const std::size_t column = sample == 0 ? columns - 1 : random() % columns;
    double sum = accumulate ? 1 : 0;
    double size = 1;
    for (std::size_t k = 0; k < left.view.columns; ++k) {
      const double l = left.view.at(row, k);
      const double r = right.view.at(k, first + column);
      sum += kept(l, precision) * kept(r, precision);
      size += std::abs(l * r);
    }
    const double error = std::abs(out[row * stride + column] - sum) / size;
    if (!(error <= worst)) worst = std::isnan(error) ? HUGE_VAL : error;
  }
  return worst;
}

}  // namespace

TEST_CASE("every back end equals the scalar reference") {
  for (const MatmulBackend* backend : runnable_backends()) {
    std::mt19937 random(1);
    for (const std::size_t depth : {0, 1, 7, 64, 255, 256, 257, 600, 800}) {
      CAPTURE(backend->traits().name, depth);
      const double tolerance = backend->traits().precision == Precision::i16 ? 1e-4 : 4e-7;
      for (int round = 0; round < 3; ++round) CHECK(worst_error(*backend, random, depth) < tolerance);
    }
  }
}

TEST_CASE("oneDNN leaves the calling thread's OpenMP limit as it was") {
  const bool has_dnnl = backend_named("bf16-onednn-emulated").runs_at(cpu_level());
  void* openmp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!has_dnnl || openmp == nullptr) {
    skip("needs oneDNN with GCC's OpenMP");
    return;
  }
  const auto limit = reinterpret_cast<int (*)()>(dlsym(openmp, "omp_get_max_threads"));
  int after = 0;
  std::thread([&] {
    reinterpret_cast<void (*)(int)>(dlsym(openmp, "omp_set_num_threads"))(3);
    std::mt19937 random(5);
    const PackedMatrix packed(RandomMatrix(9, 1, random).view, backend_named("bf16-onednn-emulated"));
    after = limit();
  }).join();
  CHECK(after == 3);
}

TEST_CASE(
    "a row's bits depend neither on its neighbours, nor on its thread, nor on when the operand is packed") {
  std::mt19937 random(4);
  const RandomMatrix left(140, 300, random);
  const RandomMatrix right(300, 37, random);
  ThreadPool pool(3);
  for (const MatmulBackend* backend : runnable_backends()) {
    CAPTURE(backend->traits().name);
#if !defined(__x86_64__)
    if (backend->traits().name == "bf16-onednn-emulated") {
      skip("oneDNN is chosen only on x86, and its fallback elsewhere lacks this property");
      continue;
    }
#endif
    const PackedMatrix packed(right.view, *backend);
    PackedMatrix stored;
    stored.pack_on_use(right.view, *backend);
    std::vector<float> together(140 * 37);
    std::vector<float> alone(together.size());
    Matmul().multiply(left.view, packed, {together.data(), 37});
    pool.for_each(140, [&](std::size_t row, std::size_t) {
      Matmul().multiply(left.view.row_range(row, 1), stored, {&alone[row * 37], 37});
    });
    CHECK((together == alone));
  }
}

TEST_CASE("threads share oneDNN's plan for a shape, and each finds it again") {
  if (!DnnlGemm::loads()) {
    skip("needs oneDNN");
    return;
  }
  std::vector<const DnnlGemm*> plans(60);
  ThreadPool(3).for_each(plans.size(), [&](std::size_t i, std::size_t) {
    plans[i] = &DnnlGemm::of(11 + i % 2, ElementType::f32);
  });
  CHECK(plans[0] != plans[1]);
  CHECK(std::equal(plans.begin() + 2, plans.end(), plans.begin()));
}

TEST_CASE("a block of rows is whole tiles, so that only the last is padded") {
  for (const MatmulBackend* backend : matmul_backends()) {
    CHECK(backend->traits().row_block % backend->traits().row_tile == 0);
    CHECK(backend->long_row_block() % backend->traits().row_tile == 0);
  }
}

TEST_CASE("every f16 widens to its value, and narrows to the nearest bf16") {
  std::vector<std::uint16_t> all(1 << 16);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = i;
  for (const CpuLevel level : runnable_cpu_levels()) {
    std::vector<float> wide(all.size());
    std::vector<std::uint16_t> narrow(all.size());
    widen({reinterpret_cast<const char*>(all.data()), ElementType::f16, 1, all.size()}, wide.data(), 0,
          level);
    narrow_to_bf16(wide, narrow.data(), level);
    std::size_t wrong = 0;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const int exponent = bits >> 10 & 31;
      const int fraction = bits & 1023;
      const float value = wide[bits] * (bits >> 15 != 0 ? -1.0F : 1.0F);
      wrong += narrow[bits] != to_bf16(wide[bits]);
      if (exponent == 31) {
        wrong += fraction == 0 ? value != HUGE_VALF : !std::isnan(value);
      } else {
        wrong += value != std::ldexp(fraction + (exponent == 0 ? 0 : 1024), std::max(exponent, 1) - 25);
      }
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("rounding to bf16 goes to the nearest, and ties to even") {
  for (const CpuLevel level : runnable_cpu_levels()) {
    for (const auto& [value, nearest] :
         {std::pair{1 + 0x1p-8F, 1.0F}, {1 + 0x3p-8F, 1 + 0x1p-6F}, {-1 - 0x1.1p-8F, -1 - 0x1p-7F}}) {
      std::vector<float> values(35, value);
      round_to_bf16(values, level);
      CHECK(values == std::vector<float>(35, nearest));
    }
  }
}
