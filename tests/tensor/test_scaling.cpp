// Scaled codes against their definition, one value at a time.
#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "support/catch.h"
#include "tensor/scaling.h"
#include "tensor/weight_matrix.h"

namespace tessera {
namespace {

// It has no bytes to spare, so that a sanitizer sees any read past its end.
template <class T>
Tensor tensor_of(const std::vector<T>& numbers, ElementType type, const Shape& shape) {
  const auto own = std::make_shared<const std::vector<T>>(numbers);
  return {.place = "test",
          .type = type,
          .shape = shape,
          .data = reinterpret_cast<const char*>(own->data()),
          .owner = own};
}

float small_float(int bits, int sign, int fraction) {
  const int bias = (1 << (sign - fraction - 1)) - 1;
  const int exponent = (bits & ((1 << sign) - 1)) >> fraction;
  const int digits = (bits & ((1 << fraction) - 1)) | (exponent == 0 ? 0 : 1 << fraction);
  return std::ldexp(static_cast<float>(bits >> sign != 0 ? -digits : digits),
                    std::max(exponent, 1) - bias - fraction);
}

}  // namespace

TEST_CASE("every float of 8 or 16 bits has its value") {
  using enum ElementType;
  std::vector<std::uint8_t> bytes(256);
  std::vector<std::uint16_t> halves(65536);
  for (std::size_t i = 0; i < halves.size(); ++i) bytes[i % 256] = halves[i] = i;
  for (const CpuLevel level : runnable_cpu_levels()) {
    const auto wrong = [&](const Tensor& tensor, auto expected) {
      std::vector<float> values(tensor.count());
      dequantize(tensor.matrix(), values.data(), 0, level);
      int count = 0;
      for (int i = 0; const float value : values) {
        const float own = expected(i++);
        count += value == own || (std::isnan(value) && std::isnan(own)) ? 0 : 1;
      }
      return count;
    };
    CHECK(wrong(tensor_of(bytes, f8_e4m3, {256}),
                [](int i) { return i % 128 == 127 ? NAN : small_float(i, 7, 3); }) == 0);
    CHECK(wrong(tensor_of(bytes, f8_e5m2, {256}), [](int i) { return from_f16(i << 8); }) == 0);
    CHECK(wrong(tensor_of(bytes, f8_e8m0, {256}), [](int i) { return std::ldexp(1.0F, i - 127); }) == 0);
    CHECK(wrong(tensor_of(halves, f16, {65536}), [](int i) { return from_f16(i); }) == 0);
  }
}

TEST_CASE("any tile of scaled codes has their values, whatever the bits, blocks and order") {
  std::mt19937 random(1);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    const std::size_t bits = 1 + below(8);
    const bool is_down = below(2) == 0;
    const std::size_t way = below(4);  // blocks, reordered rows, reordered columns, or runs
    const std::size_t stack = way == 0 ? 1 + below(3) : 1;
    const Area matrix =
        is_down ? Area{32 + 32 * below(2), 2 + below(40)} : Area{1 + below(40), 32 + 32 * below(4)};
    const Area block{1 + below(2) * below(matrix.rows), 1 + below(3) * below(matrix.columns / 2)};
    const Area grid{(matrix.rows - 1) / block.rows + 1, (matrix.columns - 1) / block.columns + 1};
    const std::size_t rows = stack * matrix.rows;
    const std::size_t count = rows * matrix.columns;

    std::vector<std::uint32_t> words(count * bits / 32);
    std::vector<float> expected(count);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t code = below(std::size_t{1} << bits);
      expected[i] = static_cast<float>(code);
      for (std::size_t bit = 0; bit < bits; ++bit) {
        const std::size_t at = (is_down ? i / matrix.columns : i) * bits + bit;
        words[is_down ? at / 32 * matrix.columns + i % matrix.columns : at / 32] |= (code >> bit & 1)
                                                                                    << at % 32;
      }
    }
    const auto type =
        static_cast<std::size_t>(is_down ? ElementType::down1 : ElementType::packed1) + bits - 1;
    Tensor weight =
        as_codes(tensor_of(words, ElementType::u32, {words.size()}), static_cast<ElementType>(type),
                 stack == 1 ? Shape{rows, matrix.columns} : Shape{stack, matrix.rows, matrix.columns});

    std::vector<std::int32_t> groups(way == 1 ? matrix.rows : matrix.columns);
    for (std::int32_t& group : groups)
      group = static_cast<std::int32_t>(below(way == 1 ? grid.rows : grid.columns));
    std::vector<float> scales(way == 3 ? (count - 1) / block.columns + 1 : stack * grid.rows * grid.columns);
    for (float& scale : scales) scale = static_cast<float>(below(1000)) / 77;
    adjust(weight, Operation::subtract, 3);
    if (way == 3) {
      adjust_runs(weight, Operation::multiply, tensor_of(scales, ElementType::f32, {scales.size()}),
                  block.columns);
    } else {
      const auto index = way == 0 ? nullptr
                                  : read_group_index(tensor_of(groups, ElementType::i32, {groups.size()}),
                                                     weight, block, way == 1 ? Axis::rows : Axis::columns);
      adjust(weight, Operation::multiply,
             tensor_of(scales, ElementType::f32, {stack, grid.rows, grid.columns}), block, index);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t row = i / matrix.columns;
      const std::size_t band =
          way == 1 ? groups[row] : row / matrix.rows * grid.rows + row % matrix.rows / block.rows;
      const std::size_t group = way == 2 ? groups[i % matrix.columns] : i % matrix.columns / block.columns;
      expected[i] = (expected[i] - 3) * scales[way == 3 ? i / block.columns : band * grid.columns + group];
    }

    const std::size_t top = below(rows);
    const std::size_t left = below(matrix.columns);
    const MatrixView tile =
        weight.matrix().block(top, left, 1 + below(rows - top), 1 + below(matrix.columns - left));
    for (const CpuLevel level : runnable_cpu_levels()) {
      std::vector<float> values = expected;
      for (std::size_t row = top; row < top + tile.rows; ++row)
        std::fill_n(&values[row * matrix.columns + left], tile.columns, NAN);
      dequantize(tile, &values[top * matrix.columns + left], matrix.columns, level);
      REQUIRE(values == expected);
    }
    REQUIRE(tile.transposed().at(0, tile.rows - 1) ==
            expected[(top + tile.rows - 1) * matrix.columns + left]);
    if (way == 0)
      REQUIRE(WeightMatrix(weight).rows(rows - matrix.rows, matrix.rows).bytes() ==
              4 * (words.size() + scales.size()) / stack);
  }
}

}  // namespace tessera
