// GEMM in block-scaled 16-bit integers, of which an instruction multiplies twice as many as of floats. A
// block's sum is exact, and blocks are added up in order, so every back end here gives the same bits.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/simd.h"
#include "linalg/backends.h"
#include "linalg/quantize.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/i16_backend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// The common widths of models are one such block or a few, and a panel of 16 columns stays in L1.
constexpr std::size_t kDepthBlock = 3 * kI16Block;

// The left rows of one register tile, in the order in which it reads them.
template <std::size_t Rows>
struct alignas(64) LeftRows {
  using Grain = std::int16_t[Rows][kI16Grain];
  Grain values[kDepthBlock / kI16Grain];
  float steps[kDepthBlock / kI16Block][Rows];
};

// A panel is a run of these. Its last may be cut short.
template <std::size_t Width>
struct PanelBlock {
  float steps[Width];
  std::int16_t values[kI16Block / 2][Width][2];
};

// The scalar reference of VectorTile.
struct ScalarTile {
  static constexpr std::size_t kRows = 1;
  static constexpr std::size_t kWidth = 16;

  static void multiply(const Strip& strip, std::size_t row, float* out, std::size_t /*out_stride*/) {
    const auto& left = reinterpret_cast<const LeftRows<1>*>(strip.left)[row];
    const auto* panel = reinterpret_cast<const PanelBlock<kWidth>*>(strip.panel);
    if (!strip.accumulate) std::fill_n(out, kWidth, 0.0F);
    for (std::size_t block = 0, first = 0; first < strip.depth; ++block, first += kI16Block) {
      std::uint32_t sums[kWidth] = {};  // the integers of a block with NaN mean nothing, and may overflow
      for (std::size_t k = 0; k < std::min(kI16Block, strip.depth - first); ++k) {
        for (std::size_t i = 0; i < kWidth; ++i)
          sums[i] +=
              left.values[(first + k) / kI16Grain][0][k % kI16Grain] * panel[block].values[k / 2][i][k % 2];
      }
      for (std::size_t i = 0; i < kWidth; ++i) {
        const auto sum = static_cast<float>(static_cast<std::int32_t>(sums[i]));
        out[i] = std::fma(sum * panel[block].steps[i], left.steps[block][0], out[i]);
      }
    }
  }
};

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
// With intrinsics, GCC adds a move to each sum and reorders the loop. That costs a
// quarter of the speed, so these few instructions are assembly.
using Ints = std::int32_t __attribute__((vector_size(sizeof(Floats)), may_alias));

// Each lane of `a` and `b` gains the dot product of two pairs: that of `factor`, and that of `x` or `y`.
template <bool Vnni>
HWY_INLINE void add_products(Ints& a, Ints& b, Ints factor, Ints x, Ints y) {
  Ints first = a;
  Ints second = b;
  if constexpr (!Vnni) {  // Zen keeps its multipliers busiest in this order
    asm volatile("vpmaddwd %2, %1, %0" : "=v"(x) : "v"(factor), "v"(x));
    asm volatile("vpmaddwd %2, %1, %0" : "=v"(y) : "v"(factor), "v"(y));
    asm volatile("vpaddd %1, %0, %0" : "+v"(first) : "v"(x));
    asm volatile("vpaddd %1, %0, %0" : "+v"(second) : "v"(y));
  } else if constexpr (HWY_TARGET == HWY_AVX3) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(first) : "v"(factor), "v"(x));
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(second) : "v"(factor), "v"(y));
  } else {  // without the prefix, this would be AVX-512's encoding
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(first) : "x"(factor), "x"(x));
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(second) : "x"(factor), "x"(y));
  }
  a = first;
  b = second;
}

// Rows x Width integer sums stay in registers for a block, and are then scaled and added to the output.
template <std::size_t Rows, std::size_t Width, bool Vnni>
struct VectorTile {
  static constexpr std::size_t kRows = Rows;
  static constexpr std::size_t kWidth = Width;
  static constexpr std::size_t kVectors = Width / kLanes;

  HWY_INLINE static void multiply(const Strip& strip, std::size_t first_row, float* out,
                                  std::size_t out_stride) {
    const auto& left = reinterpret_cast<const LeftRows<Rows>*>(strip.left)[first_row / Rows];
    const auto* panel = reinterpret_cast<const PanelBlock<Width>*>(strip.panel);
    const std::size_t depth = round_up(strip.depth, kI16Grain);
    const FloatTag d;
    // A choice between storing and adding, inside the loop, would make GCC spill the sums.
    if (!strip.accumulate) {
#pragma GCC unroll 64
      for (std::size_t i = 0; i < Rows * Width; i += kLanes)
        hn::StoreU(hn::Zero(d), d, out + i / Width * out_stride + i % Width);
    }
    for (std::size_t block = 0, first = 0; first < depth; ++block, first += kI16Block) {
      Ints sums[Rows][kVectors];
      sum_block(&left.values[first / kI16Grain], panel[block], std::min(kI16Block, depth - first), sums);
#pragma GCC unroll 32
      for (std::size_t row = 0; row < Rows; ++row) {
        const Floats step = hn::Set(d, left.steps[block][row]);
#pragma GCC unroll 32
        for (std::size_t v = 0; v < kVectors; ++v) {
          float* target = out + row * out_stride + v * kLanes;
          const Floats whole{__builtin_convertvector(sums[row][v], decltype(Floats::raw))};
          const Floats sum = hn::Mul(whole, hn::Load(d, panel[block].steps + v * kLanes));
          hn::StoreU(hn::MulAdd(sum, step, hn::LoadU(d, target)), d, target);
        }
      }
    }
  }

  HWY_INLINE static void sum_block(const typename LeftRows<Rows>::Grain* left, const PanelBlock<Width>& right,
                                   std::size_t depth, Ints (&sums)[Rows][kVectors]) {
#pragma GCC unroll 64
    for (std::size_t i = 0; i < Rows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Ints{};
    const auto* pairs = reinterpret_cast<const Ints*>(right.values);
    for (const auto* end = left + depth / kI16Grain; left != end; ++left, pairs += kI16Grain / 2 * kVectors) {
#pragma GCC unroll 8
      for (std::size_t k = 0; k < kI16Grain / 2; ++k) {
#pragma GCC unroll 2
        for (std::size_t v = 0; v < kVectors; v += 2) {
          const Ints x = pairs[k * kVectors + v];
          const Ints y = pairs[k * kVectors + v + 1];
#pragma GCC unroll 32
          for (std::size_t row = 0; row < Rows; ++row) {
            std::int32_t pair = 0;
            std::memcpy(&pair, &(*left)[row][2 * k], sizeof(pair));
            add_products<Vnni>(sums[row][v], sums[row][v + 1], Ints{} + pair, x, y);
          }
        }
      }
    }
  }
};
#endif

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {
namespace {

using HWY_NAMESPACE::kDepthBlock;
using HWY_NAMESPACE::LeftRows;
using HWY_NAMESPACE::PanelBlock;

template <class Tile, void (*Kernel)(const Strip&)>
class I16Backend final : public MatmulBackend {
 public:
  I16Backend(std::string_view name, CpuLevel level, CpuExtension extension = CpuExtension::none,
             Use use = Use::anywhere)
      : MatmulBackend({.name = name,
                       .precision = Precision::i16,
                       .level = level,
                       .extension = extension,
                       .use = use,
                       .panel_width = kWidth,
                       .depth_block = kDepthBlock,
                       .row_tile = kRows,
                       .row_block = rows_in_l2(sizeof(Left) / kRows, 75)}) {}

  // Rounding the left operand costs more than copying it, so it should serve more columns.
  std::size_t column_block(std::size_t /*depth*/) const override { return 2048; }

  std::size_t panel_bytes(std::size_t depth) const override {
    return divide_up(depth, kI16Block) * sizeof(Block::steps) +
           round_up(depth, kI16Grain) * kWidth * sizeof(std::int16_t);
  }

  void pack_right(const MatrixView& right, char* panel) const override {
    auto* block = reinterpret_cast<Block*>(panel);
    for (std::size_t first = 0; first < right.rows; first += kI16Block, ++block) {
      const MatrixView part = right.row_range(first, std::min(kI16Block, right.rows - first));
      Quantizer{traits().level}.columns(part, kWidth, block->values[0][0], block->steps);
    }
  }

  void pack_left(const MatrixView& left, Buffer<char>& packed) const override {
    const std::size_t tiles = divide_up(left.rows, kRows);
    packed.clear();
    packed.resize(tiles * sizeof(Left));
    auto* tile = reinterpret_cast<Left*>(packed.data());
    if (left.rows % kRows != 0) tile[tiles - 1] = {};
    for (std::size_t row = 0; row < left.rows; row += kRows, ++tile) {
      for (std::size_t first = 0; first < left.columns; first += kI16Block) {
        Quantizer{traits().level}.rows(left.block(row, first, std::min(kRows, left.rows - row),
                                                  std::min(kI16Block, left.columns - first)),
                                       {tile->values[first / kI16Grain][0], kI16Grain, kRows * kI16Grain,
                                        tile->steps[first / kI16Block]});
      }
    }
  }

  void multiply(const Strip& strip) const override { Kernel(strip); }

 private:
  static constexpr std::size_t kWidth = Tile::kWidth;
  static constexpr std::size_t kRows = Tile::kRows;
  using Left = LeftRows<kRows>;
  using Block = PanelBlock<kWidth>;
};

}  // namespace

#define TESSERA_I16_BACKEND(target, ...) \
  I16Backend<target::__VA_ARGS__, target::multiply_strip<target::__VA_ARGS__>>

BackendList i16_backends() {
  static const TESSERA_I16_BACKEND(HWY_NAMESPACE, ScalarTile) scalar("i16-scalar", CpuLevel::portable);
#if defined(__x86_64__)
  static const TESSERA_I16_BACKEND(N_AVX3, VectorTile<12, 32, true>)
      avx512_vnni("i16-avx512-vnni", CpuLevel::avx512, CpuExtension::avx512_vnni);
  static const TESSERA_I16_BACKEND(N_AVX3, VectorTile<12, 32, false>) avx512("i16-avx512", CpuLevel::avx512);
  static const TESSERA_I16_BACKEND(N_AVX2, VectorTile<6, 16, true>)
      avx_vnni("i16-avx-vnni", CpuLevel::avx2, CpuExtension::avx_vnni);
  static const TESSERA_I16_BACKEND(N_AVX2, VectorTile<6, 16, false>) avx2("i16-avx2", CpuLevel::avx2);
  // This one lets a CPU without AVX-512 test that level's tile.
  static const TESSERA_I16_BACKEND(N_AVX2, VectorTile<12, 32, false>)
      wide("i16-wide", CpuLevel::avx2, CpuExtension::none, MatmulBackend::Use::in_tests);
  return {&avx512_vnni, &avx512, &avx_vnni, &avx2, &wide, &scalar};
#else
  return {&scalar};
#endif
}

}  // namespace tessera
#endif
