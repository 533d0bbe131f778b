// GEMM in f32 with Highway. Every level sums in the same order.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/simd.h"
#include "linalg/backends.h"
#include "linalg/widen.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/f32_backend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// It is the same on every CPU, so that they all round alike, and loses fewer digits than one long sum would.
constexpr std::size_t kDepthBlock = 256;

// Of the left block's rows, in floats. A constant costs no registers, and this one spreads rows over the
// cache.
constexpr std::size_t kLeftStride = kDepthBlock + kLineFloats;

// Rows x Width sums stay in registers. A step loads one row of the panel and broadcasts one number from each
// left row, so the left operand needs no transposing. The loops must be unrolled whole for `sums` to be
// registers.
template <std::size_t Rows, std::size_t Width>
struct F32Tile {
  static constexpr std::size_t kRows = Rows;
  static constexpr std::size_t kWidth = Width;

  HWY_INLINE static void multiply(const Strip& strip, std::size_t first_row, float* out,
                                  std::size_t out_stride) {
    const float* left = reinterpret_cast<const float*>(strip.left) + first_row * kLeftStride;
    const auto* panel = reinterpret_cast<const float*>(strip.panel);
    constexpr std::size_t kVectors = Width / kLanes;
    const bool accumulate = strip.accumulate;
    const FloatTag d;
    Floats sums[Rows][kVectors];
#pragma GCC unroll 32
    for (std::size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 32
      for (std::size_t v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
    }

#pragma GCC unroll 4
    for (std::size_t k = 0; k < strip.depth; ++k) {
      Floats right[kVectors];
#pragma GCC unroll 32
      for (std::size_t v = 0; v < kVectors; ++v) right[v] = hn::Load(d, panel + k * Width + v * kLanes);
#pragma GCC unroll 32
      for (std::size_t row = 0; row < Rows; ++row) {
        const Floats factor = hn::Set(d, left[row * kLeftStride + k]);
#pragma GCC unroll 32
        for (std::size_t v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(factor, right[v], sums[row][v]);
      }
    }

#pragma GCC unroll 32
    for (std::size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 32
      for (std::size_t v = 0; v < kVectors; ++v) {
        float* target = out + row * out_stride + v * kLanes;
        hn::StoreU(accumulate ? hn::Add(hn::LoadU(d, target), sums[row][v]) : sums[row][v], d, target);
      }
    }
  }
};

template <class Backend>
void multiply_f32_strip(const Strip& strip) {
  multiply_strip<F32Tile<Backend::kRows, Backend::kWidth>>(strip);
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {
namespace {

using HWY_NAMESPACE::kDepthBlock;
using HWY_NAMESPACE::kLeftStride;

// Rounding to bf16 gains no speed here, but gives that precision the same meaning on every CPU.
template <std::size_t Rows, std::size_t Width>
class F32Backend final : public MatmulBackend {
 public:
  static constexpr std::size_t kRows = Rows;
  static constexpr std::size_t kWidth = Width;

  F32Backend(std::string_view name, Precision precision, CpuLevel level, Use use = Use::anywhere)
      : MatmulBackend({.name = name,
                       .precision = precision,
                       .level = level,
                       .use = use,
                       .panel_width = Width,
                       .depth_block = kDepthBlock,
                       .row_tile = Rows,
                       .row_block = rows_in_l2(kLeftStride * sizeof(float), 50)}) {}

  std::size_t panel_bytes(std::size_t depth) const override { return depth * Width * sizeof(float); }

  void pack_right(const MatrixView& block, char* panel) const override {
    auto* values = reinterpret_cast<float*>(panel);
    if (block.columns < Width) std::fill_n(values, block.rows * Width, 0.0F);
    copy(block, values, Width);
  }

  void pack_left(const MatrixView& block, Buffer<char>& packed) const override {
    const std::size_t size = round_up(block.rows, Rows) * kLeftStride;
    packed.clear();
    packed.resize(size * sizeof(float));
    auto* values = reinterpret_cast<float*>(packed.data());
    copy(block, values, kLeftStride);
    std::fill(values + block.rows * kLeftStride, values + size, 0.0F);
  }

  void multiply(const Strip& strip) const override {
    TESSERA_KERNEL(traits().level, multiply_f32_strip<F32Backend>)(strip);
  }

 private:
  void copy(const MatrixView& block, float* out, std::size_t stride) const {
    widen(block, out, stride, traits().level);
    if (traits().precision != Precision::bf16 || block.type == ElementType::bf16) return;
    for (std::size_t row = 0; row < block.rows; ++row)
      round_to_bf16({out + row * stride, block.columns}, traits().level);
  }
};

}  // namespace

BackendList f32_backends() {
  // The sums take 24 of AVX-512's 32 registers, 12 of AVX2's 16, or 24 of NEON's 32.
  using Wide = F32Backend<12, 32>;
  using Narrow = F32Backend<6, 16>;
  static const Wide avx512("f32-avx512", Precision::f32, CpuLevel::avx512);
  static const Narrow avx2("f32-avx2", Precision::f32, CpuLevel::avx2);
  static const Narrow portable("f32-portable", Precision::f32, CpuLevel::portable);
  static const Wide rounded_avx512("bf16-avx512", Precision::bf16, CpuLevel::avx512);
  static const Narrow rounded_avx2("bf16-avx2", Precision::bf16, CpuLevel::avx2);
  static const Narrow rounded_portable("bf16-portable", Precision::bf16, CpuLevel::portable);
  // This one lets a CPU without AVX-512 test that level's tile.
  static const Wide wide("f32-wide", Precision::f32, std::min(cpu_level(), CpuLevel::avx2),
                         MatmulBackend::Use::in_tests);
  return {&avx512, &avx2, &portable, &wide, &rounded_avx512, &rounded_avx2, &rounded_portable};
}

}  // namespace tessera
#endif
