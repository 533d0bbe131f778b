#include "linalg/product.h"

#include <dlfcn.h>

#include <bit>
#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include "base/threads.h"
#include "linalg/dnnl.h"
#include "linalg/widen.h"
#include "support/catch.h"
#include "support/random_matrix.h"

using namespace tessera;
using test::RandomMatrix;

namespace {

// The scalar reference of what each form keeps of a number.
double high_part(double value, OperandForm form) {
  return form == OperandForm::f32 ? static_cast<float>(value) : from_bf16(to_bf16(static_cast<float>(value)));
}
double low_part(double value, OperandForm form) {
  if (form != OperandForm::bf16_split) return 0;
  return from_bf16(to_bf16(static_cast<float>(static_cast<float>(value) - high_part(value, form))));
}

// The greatest error, relative to the sum of the terms' sizes, of a product of random shapes, types and
// orders.
double worst_error(const ProductMethod& method, const ProductMethod& expected_as, std::mt19937& random,
                   std::size_t depth) {
  const bool tall = random() % 4 == 0;
  const std::size_t rows = 1 + random() % (tall ? 600 : 26);
  const std::size_t all_columns = 1 + random() % (tall ? 5 : 150);
  const RandomMatrix left(rows, random() % 3 == 0 ? random() % (depth + 1) : depth, random);
  const RandomMatrix right(depth, all_columns, random);
  const PackedMatrix packed(right.view, method);
  const std::size_t first = random() % packed.panels() * packed.panel_width();
  const std::size_t columns = 1 + random() % (all_columns - first);
  const bool accumulate = random() % 2 == 0;

  const std::size_t stride = columns + 3;
  std::vector<float> out(rows * stride + stride, 1);
  std::vector<float> handed(out.size(), 1);
  Multiplier().multiply(
      left.view, packed, {out.data(), stride, first, columns, accumulate}, [&](const ProductTile& tile) {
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
      const double l_high = high_part(l, expected_as.left);
      const double r_high = high_part(r, expected_as.right);
      sum +=
          l_high * r_high + low_part(l, expected_as.left) * r_high + l_high * low_part(r, expected_as.right);
      size += std::abs(l * r);
    }
    const double error = std::abs(out[row * stride + column] - sum) / size;
    if (!(error <= worst)) worst = std::isnan(error) ? HUGE_VAL : error;
  }
  return worst;
}

}  // namespace

TEST_CASE("every register tile at every level equals the plain product") {
  std::mt19937 random(1);
  for (const CpuLevel level : runnable_cpu_levels()) {
    for (const CpuLevel shape : {CpuLevel::avx2, CpuLevel::avx512}) {
      for (const std::size_t depth : {0, 1, 7, 64, 255, 256, 257, 600}) {
        const OperandForm form = depth % 3 == 1 ? OperandForm::bf16 : OperandForm::f32;
        const ProductMethod method{.level = level, .left = form, .right = form, .tile_shape = shape};
        CAPTURE(name_of(level), name_of(shape), depth);
        for (int round = 0; round < 3; ++round) CHECK(worst_error(method, method, random, depth) < 4e-7);
      }
    }
  }
}

TEST_CASE("products of bf16 parts through oneDNN equal the plain ones") {
  if (DnnlProduct::find(8, ElementType::f32) == nullptr) {
    WARN("skipped: oneDNN is not installed");
    return;
  }
  std::mt19937 random(2);
  for (const OperandForm left : {OperandForm::bf16, OperandForm::bf16_split}) {
    for (const OperandForm right : {OperandForm::bf16, OperandForm::bf16_split}) {
      for (const std::size_t depth : {1, 33, 300}) {
        const ProductMethod method{.engine = ProductEngine::onednn_f32, .left = left, .right = right};
        REQUIRE(PackedMatrix(RandomMatrix(depth, 1, random).view, method).method().engine == method.engine);
        for (int round = 0; round < 3; ++round) CHECK(worst_error(method, method, random, depth) < 1e-6);
      }
    }
  }
}

TEST_CASE("oneDNN leaves the calling thread's OpenMP limit as it was") {
  const bool is_loaded = DnnlProduct::find(8, ElementType::f32) != nullptr;
  void* openmp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!is_loaded || openmp == nullptr) {
    WARN("skipped: needs oneDNN with GCC's OpenMP");
    return;
  }
  const auto limit = reinterpret_cast<int (*)()>(dlsym(openmp, "omp_get_max_threads"));
  int after = 0;
  std::thread([&] {
    reinterpret_cast<void (*)(int)>(dlsym(openmp, "omp_set_num_threads"))(3);
    std::mt19937 random(5);
    const PackedMatrix packed(RandomMatrix(9, 1, random).view, {.engine = ProductEngine::onednn_f32});
    after = limit();
  }).join();
  CHECK(after == 3);
}

TEST_CASE("split products are within 2^-15 of exact, whether or not oneDNN takes bf16 on this CPU") {
  std::mt19937 random(3);
  for (const ProductEngine engine : {ProductEngine::onednn, ProductEngine::onednn_f32}) {
    const ProductMethod split{
        .engine = engine, .left = OperandForm::bf16_split, .right = OperandForm::bf16_split};
    for (const std::size_t depth : {1, 33, 300}) CHECK(worst_error(split, {}, random, depth) < 0x1p-15);
  }
}

TEST_CASE("a row's bits depend neither on its neighbours nor on its thread") {
  std::mt19937 random(4);
  const RandomMatrix left(140, 300, random);
  const RandomMatrix right(300, 37, random);
  ThreadPool pool(3);
  for (const ProductMethod& method : {ProductMethod{}, ProductMethod{.engine = ProductEngine::onednn_f32,
                                                       .left = OperandForm::bf16,
                                                       .right = OperandForm::bf16}}) {
#if !defined(__x86_64__)
    if (method.engine != ProductEngine::highway) {
      WARN("skipped for oneDNN: it is chosen only on x86, and its fallback elsewhere lacks this property");
      continue;
    }
#endif
    const PackedMatrix packed(right.view, method);
    std::vector<float> together(140 * 37);
    std::vector<float> alone(together.size());
    Multiplier().multiply(left.view, packed, {together.data(), 37});
    pool.for_each(140, [&](std::size_t row, std::size_t) {
      Multiplier().multiply(left.view.row_range(row, 1), packed, {&alone[row * 37], 37});
    });
    CHECK((together == alone));
  }
}

TEST_CASE("every f16 widens to its value and splits into two bf16 parts exactly") {
  std::vector<std::uint16_t> all(1 << 16);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = i;
  for (const CpuLevel level : runnable_cpu_levels()) {
    std::vector<float> wide(all.size());
    std::vector<std::uint16_t> high(all.size());
    std::vector<std::uint16_t> low(all.size());
    widen({reinterpret_cast<const char*>(all.data()), ElementType::f16, 1, all.size()}, wide.data(), 0,
          level);
    split_into_bf16(wide, high.data(), low.data(), level);
    std::size_t wrong = 0;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const int exponent = bits >> 10 & 31;
      const int fraction = bits & 1023;
      const float value = wide[bits] * (bits >> 15 != 0 ? -1.0F : 1.0F);
      if (exponent == 31) {
        wrong +=
            fraction == 0 ? value != HUGE_VALF : !std::isnan(value) || !std::isnan(from_bf16(high[bits]));
      } else {
        wrong += value != std::ldexp(fraction + (exponent == 0 ? 0 : 1024), std::max(exponent, 1) - 25);
        wrong += from_bf16(high[bits]) + from_bf16(low[bits]) != wide[bits];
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
