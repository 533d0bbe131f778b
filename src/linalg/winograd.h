// The packed operands of Winograd's inner product. A word is an f32, or a pair of int16 in a std::uint32_t.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/arithmetic.h"
#include "base/cpu.h"
#include "linalg/precision.h"
#include "linalg/quantize.h"

namespace tessera::winograd {

// A register tile. Its sums take 16 of AVX-512's 32 registers.
constexpr std::size_t kRows = 8;
constexpr std::size_t kWidth = 32;

// In a row or a column, this many neighbours in depth share a scale.
constexpr std::size_t kBlock = kI16Block;

// The numbers in a word. A strip has as many blocks, so that a panel has one size in bytes, and stays in L1.
template <class Word>
constexpr std::size_t kBlocks = std::is_same_v<Word, float> ? 1 : 2;

// The words for `depth` numbers of a block, with zeros up to whole triples.
template <class Word>
constexpr std::size_t words_for(std::size_t depth) {
  return round_up(round_up(depth, kI16Grain) / kBlocks<Word>, 3);
}

// The order of a sum along a row depends on the length of a vector. So AVX-512 prepares rows as AVX2 does, in
// runs of three such vectors.
constexpr CpuLevel row_level(CpuLevel level) { return std::min(level, CpuLevel::avx2); }
constexpr std::size_t kRun = 24;

// The rows of one register tile. Each has zeros after its words, for whole runs and a word more.
template <class Word>
struct alignas(64) LeftBlock {
  static constexpr std::size_t kStride = round_up(words_for<Word>(kBlock), kRun) + 8;
  float scales[kRows];
  Word terms[kRows];
  Word words[kRows][kStride];
};

// A panel is a run of these. Its last may be cut short.
template <class Word>
struct RightBlock {
  float scales[kWidth];
  Word terms[kWidth];
  Word words[words_for<Word>(kBlock)][kWidth];
};

// In f32, a + b would lose the digits of the smaller. These divide each row or column by a power of two that
// brings its norm near a fixed one, and give that scale. It is 0 for zeros, so that they yield exact zeros.
//
// They also negate the first word of every other triple. That changes no product of a row with a column, but
// keeps the terms a1 a2 and b1 b2 from growing where the numbers have a mean far from 0.
void normalize_rows(LeftBlock<float>& left, std::size_t words, CpuLevel level);
void normalize_columns(RightBlock<float>& right, std::size_t words, CpuLevel level);

}  // namespace tessera::winograd
