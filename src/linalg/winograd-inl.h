// The register tile of Winograd's inner product. This file is compiled for each CpuLevel, and the levels
// differ only in the length of a vector and in add_product().
//
//   a1 b1 + a2 b2 = (a1 + b2)(a2 + b1) - a1 a2 - b1 b2
//
// The last two terms are summed once for each row and each column, so two additions replace a multiplication.
// The depth is cut into triples, of one such pair and one plain product. A core whose adders work beside its
// multipliers then does three products in the time of two.
//
// It does not pay with the 16 registers of AVX2: on Zen 3 a whole product gains 2%, and loses up to a quarter
// while the core's other thread is busy, because there are more instructions.
#if defined(TESSERA_LINALG_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_LINALG_WINOGRAD_INL_H
#undef TESSERA_LINALG_WINOGRAD_INL_H
#else
#define TESSERA_LINALG_WINOGRAD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "linalg/strip-inl.h"
#include "linalg/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::winograd::HWY_NAMESPACE {

using tessera::HWY_NAMESPACE::kLanes;

constexpr std::size_t kWords = std::max<std::size_t>(kLanes, 4);  // in a vector
constexpr std::size_t kVectors = kWidth / kWords;
using Reals = float __attribute__((vector_size(4 * kWords)));
using Pairs = std::uint32_t __attribute__((vector_size(4 * kWords)));
using Halves = std::uint16_t __attribute__((vector_size(4 * kWords)));
using Signed = std::int32_t __attribute__((vector_size(4 * kWords)));
template <class Word>
using VectorOf = std::conditional_t<std::is_same_v<Word, float>, Reals, Pairs>;

template <class Word>
HWY_INLINE VectorOf<Word> load(const Word* words) {
  VectorOf<Word> vector;
  std::memcpy(&vector, words, sizeof(vector));
  return vector;
}

template <class Word>
HWY_INLINE void store(VectorOf<Word> vector, Word* words) {
  std::memcpy(words, &vector, sizeof(vector));
}

template <class Word>
HWY_INLINE VectorOf<Word> broadcast(const Word* address) {
  Word word;
  std::memcpy(&word, address, sizeof(word));
  return word - VectorOf<Word>{};
}

HWY_INLINE Reals add(Reals a, Reals b) { return a + b; }
HWY_INLINE Pairs add(Pairs a, Pairs b) {
  return reinterpret_cast<Pairs>(reinterpret_cast<Halves>(a) + reinterpret_cast<Halves>(b));
}

HWY_INLINE Reals to_reals(Reals sums) { return sums; }
HWY_INLINE Reals to_reals(Pairs sums) {
  return __builtin_convertvector(reinterpret_cast<Signed>(sums), Reals);
}

// A lane of pairs gains the dot product of two pairs of int16, and wraps around.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
// Volatile assembly keeps the products in the order in which they are written, and the sums where they are.
HWY_INLINE Reals add_product(Reals sum, Reals a, Reals b) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

HWY_INLINE Pairs add_product(Pairs sum, Pairs a, Pairs b) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  } else {
    asm volatile("vpmaddwd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(a));
  }
  return sum;
}
#else
// Only tests run these, and inlining them would be slow to compile.
HWY_NOINLINE inline Reals add_product(Reals sum, Reals a, Reals b) {
  for (std::size_t i = 0; i < kWords; ++i) sum[i] = std::fma(a[i], b[i], sum[i]);
  return sum;
}

HWY_NOINLINE inline Pairs add_product(Pairs sum, Pairs a, Pairs b) {
  const auto high = [](Pairs pairs) { return reinterpret_cast<Signed>(pairs) >> 16; };
  return sum + reinterpret_cast<Pairs>(high(a) * high(b)) +
         reinterpret_cast<Pairs>(high(a << 16) * high(b << 16));
}
#endif

// The sum of a1 a2 for each row, negated.
template <class Word>
void find_row_terms(LeftBlock<Word>& left, std::size_t words) {
  for (std::size_t row = 0; row < kRows; ++row) {
    VectorOf<Word> sums[3] = {};
    for (std::size_t k = 0; k < words; k += 3 * kWords) {
#pragma GCC unroll 3
      for (std::size_t v = 0; v < 3; ++v) {
        const Word* at = &left.words[row][k + v * kWords];
        sums[v] = add_product(sums[v], load(at), load(at + 1));
      }
    }
    // Every word was multiplied by the next, and one product in three is wanted.
    Word term = 0;
#pragma GCC unroll 16
    for (std::size_t k = 0; k < 3 * kWords; k += 3) term -= sums[k / kWords][k % kWords];
    left.terms[row] = term;
  }
}

// The sum of b1 b2 for each column, negated.
template <class Word>
void find_column_terms(RightBlock<Word>& right, std::size_t words) {
  VectorOf<Word> sums[kVectors] = {};
  for (std::size_t k = 0; k < words; k += 3) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v)
      sums[v] =
          add_product(sums[v], load(&right.words[k][v * kWords]), load(&right.words[k + 1][v * kWords]));
  }
#pragma GCC unroll 8
  for (std::size_t v = 0; v < kVectors; ++v) store(-sums[v], &right.terms[v * kWords]);
}

// The sums stay in registers for a block, and are then scaled and added to the output.
template <class Word>
struct Tile {
  static constexpr std::size_t kRows = winograd::kRows;
  static constexpr std::size_t kWidth = winograd::kWidth;
  using Vector = VectorOf<Word>;
  using Left = LeftBlock<Word>;
  using Right = RightBlock<Word>;

  HWY_NOINLINE static void multiply(const Strip& strip, std::size_t first_row, float* out,
                                    std::size_t out_stride) {
    const auto* left = reinterpret_cast<const Left*>(strip.left) + first_row / kRows * kBlocks<Word>;
    const auto* right = reinterpret_cast<const Right*>(strip.panel);
    const std::size_t depth = strip.depth;
    if (!strip.accumulate) {
#pragma GCC unroll 64
      for (std::size_t i = 0; i < kRows * kWidth; i += kWords)
        store(Reals{}, out + i / kWidth * out_stride + i % kWidth);
    }
    for (std::size_t first = 0; first < depth; first += kBlock, ++left, ++right) {
      Vector sums[kRows][kVectors];
#pragma GCC unroll 64
      for (std::size_t i = 0; i < kRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] =
            broadcast(&left->terms[i / kVectors]) + load(&right->terms[i % kVectors * kWords]);
      }
      const std::size_t words = words_for<Word>(std::min(kBlock, depth - first));
      for (std::size_t k = 0; k < words; k += 3) add_triple(*left, *right, k, sums);
#pragma GCC unroll 64
      for (std::size_t i = 0; i < kRows * kVectors; ++i) {
        const std::size_t row = i / kVectors;
        const std::size_t column = i % kVectors * kWords;
        const Reals sum = to_reals(sums[row][i % kVectors]) * load(&right->scales[column]);
        float* target = out + row * out_stride + column;
        store(add_product(load(target), sum, broadcast(&left->scales[row])), target);
      }
    }
  }

  // A row's plain product comes a few rows after its pair, so that it does not wait for it. Every row takes
  // the two in that order, or its bits would depend on its place in the tile.
  HWY_INLINE static void add_triple(const Left& left, const Right& right, std::size_t k,
                                    Vector (&sums)[kRows][kVectors]) {
    constexpr std::size_t kLag = 4;
    Vector b[3][kVectors];
    const auto load_right = [&](std::size_t i) HWY_ATTR {
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kVectors; ++v) b[i][v] = load(&right.words[k + i][v * kWords]);
    };
    load_right(0);
    load_right(1);
#pragma GCC unroll 16
    for (std::size_t row = 0; row < kRows + kLag; ++row) {
      if (row < kRows) {
        const Vector a1 = broadcast(&left.words[row][k]);
        const Vector a2 = broadcast(&left.words[row][k + 1]);
#pragma GCC unroll 8
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[row][v] = add_product(sums[row][v], add(a1, b[1][v]), add(a2, b[0][v]));
      }
      if (row == kLag) load_right(2);
      if (row >= kLag) {
        const Vector a3 = broadcast(&left.words[row - kLag][k + 2]);
#pragma GCC unroll 8
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[row - kLag][v] = add_product(sums[row - kLag][v], a3, b[2][v]);
      }
    }
  }
};

template <class Word>
void multiply_tiles(const Strip& strip) {
  tessera::HWY_NAMESPACE::multiply_strip<Tile<Word>>(strip);
}

}  // namespace tessera::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
