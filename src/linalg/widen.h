// Copies on the way into and out of a GEMM: any matrix to rows of f32, and f32 to bf16.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cpu.h"
#include "tensor/matrix_view.h"

namespace tessera {

// widen() transposes this many rows together, so fewer at a time are slow.
constexpr std::size_t kWidenRows = 8;

// out[row * out_stride + column] = from.at(row, column). Quick where either stride of `from` is 1. An f32
// keeps its bits, whatever they are.
void widen(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level = cpu_level());

// sums[i] += terms[i]
void add_to(std::span<float> sums, const float* terms, CpuLevel level);

// Each value becomes from_bf16(to_bf16(value)).
void round_to_bf16(std::span<float> values, CpuLevel level);

// out[i] = to_bf16(values[i])
void narrow_to_bf16(std::span<const float> values, std::uint16_t* out, CpuLevel level);

}  // namespace tessera
