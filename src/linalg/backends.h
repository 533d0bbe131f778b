// The families of back ends, each from a file of its own. backend.cpp joins them in one list.
#pragma once

#include <vector>

#include "linalg/backend.h"

namespace tessera {

using BackendList = std::vector<const MatmulBackend*>;

// Highway's FMA kernel, on operands as they are or rounded to bf16.
BackendList f32_backends();

// oneDNN's bf16 kernels, for AMX and AVX-512 BF16, and the same calls on f32 for tests on any CPU.
BackendList dnnl_backends();

// Kernels for block-scaled 16-bit integers.
BackendList i16_backends();

// Winograd's inner product, in f32 and in those integers.
BackendList winograd_backends();

// Whether the cores add vectors in other pipes than those that multiply them, as AMD's do.
bool has_spare_adders();

// How many packed left rows fit in that share of L2. Panels and the output stream through the rest.
std::size_t rows_in_l2(std::size_t row_bytes, std::size_t percent);

}  // namespace tessera
