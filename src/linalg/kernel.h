// The inner step of an f32 product: a block of the left operand, in L2, times one panel of the right, in L1.
#pragma once

#include <cstddef>

#include "base/cpu.h"

namespace tessera {

// Sums are formed over this many terms and then added up. It is the same on every CPU, so that they all round
// alike, and loses fewer digits than one long sum would.
constexpr std::size_t kDepthBlock = 256;

// Of the left block's rows, in floats. A constant costs no registers, and this one spreads rows over the
// cache.
constexpr std::size_t kLeftStride = kDepthBlock + 16;

struct Strip {
  const float* left;   // [rows, depth], with zeros up to a whole register tile of rows
  const float* panel;  // [depth, panel width]
  const float* next_panel;
  float* out;  // [rows, columns]
  std::size_t out_stride;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
  bool accumulate;
};

struct ProductKernel {
  std::size_t tile_rows;
  std::size_t panel_width;
  void (*multiply)(const Strip& strip);
};

// The register tile of `shape_of`, in the instructions of `level`. They differ only in tests, which so run
// the AVX-512 shape on any CPU.
ProductKernel product_kernel(CpuLevel level, CpuLevel shape_of);

}  // namespace tessera
