// The loop that takes a kernel's register tile down a strip. This file is compiled for each CpuLevel.
#if defined(TESSERA_LINALG_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_LINALG_STRIP_INL_H
#undef TESSERA_LINALG_STRIP_INL_H
#else
#define TESSERA_LINALG_STRIP_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "linalg/backend.h"
#include "linalg/load-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {

constexpr std::size_t kLineBytes = 64;
constexpr std::size_t kLineFloats = kLineBytes / sizeof(float);

// A tile that sticks out of the output is computed whole, aside.
template <class Tile>
HWY_NOINLINE void multiply_edge(const Strip& strip, std::size_t first_row) {
  float tile[Tile::kRows][Tile::kWidth] = {};
  float* const out = strip.out + first_row * strip.out_stride;
  const std::size_t rows = std::min(Tile::kRows, strip.rows - first_row);
  for (std::size_t row = 0; strip.accumulate && row < rows; ++row)
    std::copy_n(out + row * strip.out_stride, strip.columns, tile[row]);
  Tile::multiply(strip, first_row, tile[0], Tile::kWidth);
  for (std::size_t row = 0; row < rows; ++row)
    std::copy_n(tile[row], strip.columns, out + row * strip.out_stride);
}

// Tile::multiply(strip, first row, out, out_stride) computes Tile::kRows x Tile::kWidth results.
template <class Tile>
void multiply_strip(const Strip& strip) {
  // Each tile fetches its share of what the next strip will read into L2. Too many at once would stall it.
  const Strip::Upcoming& next = strip.upcoming;
  const std::size_t lines = next.pieces * divide_up(next.piece_bytes, kLineBytes);
  const std::size_t share =
      std::min(divide_up(lines * Tile::kRows, strip.rows), Tile::kRows * Tile::kWidth / 3);
  std::size_t piece = 0;
  std::size_t offset = 0;
  for (std::size_t row = 0; row < strip.rows; row += Tile::kRows) {
    for (std::size_t i = 0; i < share && piece < next.pieces; ++i) {
      __builtin_prefetch(next.data + piece * next.stride + offset, 0, 2);
      offset += kLineBytes;
      if (offset >= next.piece_bytes) {
        offset = 0;
        ++piece;
      }
    }
    if (row + Tile::kRows > strip.rows || strip.columns != Tile::kWidth) {
      multiply_edge<Tile>(strip, row);
      continue;
    }
    float* const out = strip.out + row * strip.out_stride;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Tile::kRows * Tile::kWidth; i += kLineFloats)
      __builtin_prefetch(out + i / Tile::kWidth * strip.out_stride + i % Tile::kWidth, 1);
    Tile::multiply(strip, row, out, strip.out_stride);
  }
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
