// A matrix of random numbers in a random type, order and alignment.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>
#include <vector>

#include "tensor/matrix_view.h"

namespace tessera::test {

class RandomMatrix {
 public:
  // Magnitudes lie between 2^-5 and 2.
  RandomMatrix(std::size_t rows, std::size_t columns, std::mt19937& random) {
    const auto type = static_cast<ElementType>(random() % 4);
    const bool by_rows = random() % 3 != 0;
    const std::size_t stride = (by_rows ? columns : rows) + random() % 3;
    const std::size_t size = size_of(type);
    bytes_.resize(((by_rows ? rows : columns) * stride + 1) * size);
    char* const start = bytes_.data() + random() % 2;
    view = {start, type, rows, columns, by_rows ? stride : 1, by_rows ? 1 : stride, random() % 8 == 0};

    constexpr int kFractionBits[] = {23, 10, 7, 52};
    const int fraction_bits = kFractionBits[static_cast<int>(type)];
    const std::uint64_t bias = (std::uint64_t{1} << (8 * size - 2 - fraction_bits)) - 1;
    for (char* at = start; at + size <= bytes_.data() + bytes_.size(); at += size) {
      const std::uint64_t noise = std::uint64_t{random()} << 32 | random();
      const std::uint64_t bits = (noise & 1) << (8 * size - 1) |
                                 (bias - (noise >> 1 & 255) % 6) << fraction_bits |
                                 noise >> (64 - fraction_bits);
      std::memcpy(at, &bits, size);
      if (view.big_endian) std::reverse(at, at + size);
    }
  }
  RandomMatrix(const RandomMatrix&) = delete;
  RandomMatrix& operator=(const RandomMatrix&) = delete;

  MatrixView view;

 private:
  std::vector<char> bytes_;
};

}  // namespace tessera::test
