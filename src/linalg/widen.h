// Copies of any matrix as rows of f32.
#pragma once

#include <cstddef>

#include "base/cpu.h"
#include "tensor/matrix_view.h"

namespace tessera {

// out[row * out_stride + column] = from.at(row, column). Quick where either stride of `from` is 1.
void widen(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level = cpu_level());

}  // namespace tessera
