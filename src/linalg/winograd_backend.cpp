// GEMM by Winograd's inner product, in f32 or in block-scaled 16-bit integers. A row or a column is scaled by
// itself alone, so no result depends on the others. AVX2 and AVX-512 give the same bits.
#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/simd.h"
#include "linalg/backends.h"
#include "linalg/widen.h"
#include "linalg/winograd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/winograd_backend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/winograd-inl.h"

#if HWY_ONCE
namespace tessera::winograd {
namespace {

// With integers up to this, a + b fits in 16 bits, and the sums are exact. It costs a block with an outlier a
// bit.
constexpr float kHalfLimit = 16383;

template <class Word>
class WinogradBackend final : public MatmulBackend {
 public:
  WinogradBackend(std::string_view name, CpuLevel level, Use use)
      : MatmulBackend({.name = name,
                       .precision = kReal ? Precision::automatic : Precision::i16,
                       .level = level,
                       .extension = !kReal && level == CpuLevel::avx512 ? CpuExtension::avx512_vnni
                                                                        : CpuExtension::none,
                       .use = use,
                       .panel_width = kWidth,
                       .depth_block = kBlocks<Word> * kBlock,
                       .row_tile = kRows,
                       .row_block = rows_in_l2(kBlocks<Word> * sizeof(Left) / kRows, 60)}) {}

  std::size_t column_block(std::size_t /*depth*/) const override { return 2048; }

  Rounding rounding() const override {
    Rounding usual = MatmulBackend::rounding();
    usual.peak_weight = kI16Norm / kHalfLimit;
    return usual;
  }

  std::size_t panel_bytes(std::size_t depth) const override {
    const std::size_t rest = depth % kBlock;
    return depth / kBlock * sizeof(Right) +
           (rest == 0 ? 0 : offsetof(Right, words) + words_for<Word>(rest) * kWidth * sizeof(Word));
  }

  void pack_right(const MatrixView& right, char* panel) const override {
    const CpuLevel level = traits().level;
    auto* block = reinterpret_cast<Right*>(panel);
    for (std::size_t first = 0; first < right.rows; first += kBlock, ++block) {
      const MatrixView part = right.row_range(first, std::min(kBlock, right.rows - first));
      const std::size_t words = words_for<Word>(part.rows);
      const std::size_t filled = part.columns == kWidth ? part.rows / kBlocks<Word> : 0;
      std::memset(block->words + filled, 0, (words - filled) * kWidth * sizeof(Word));
      if constexpr (kReal) {
        widen(part, block->words[0], kWidth, level);
        normalize_columns(*block, words, level);
      } else {
        Quantizer{level, kHalfLimit}.columns(part, kWidth, integers(block->words[0]), block->scales);
      }
      TESSERA_KERNEL(level, find_column_terms<Word>)(*block, words);
    }
  }

  void pack_left(const MatrixView& left, Buffer<char>& packed) const override {
    packed.clear();
    packed.resize(divide_up(left.rows, kRows) * kBlocks<Word> * sizeof(Left));
    auto* tile = reinterpret_cast<Left*>(packed.data());
    for (std::size_t row = 0; row < left.rows; row += kRows, tile += kBlocks<Word>) {
      for (std::size_t first = 0; first < left.columns; first += kBlock) {
        pack_rows(
            left.block(row, first, std::min(kRows, left.rows - row), std::min(kBlock, left.columns - first)),
            tile[first / kBlock]);
      }
    }
  }

  void multiply(const Strip& strip) const override {
    TESSERA_KERNEL(traits().level, multiply_tiles<Word>)(strip);
  }

 private:
  using Left = LeftBlock<Word>;
  using Right = RightBlock<Word>;
  static constexpr bool kReal = std::is_same_v<Word, float>;

  static std::int16_t* integers(Word* words) { return reinterpret_cast<std::int16_t*>(words); }

  void pack_rows(const MatrixView& part, Left& block) const {
    const CpuLevel level = traits().level;
    const std::size_t words = words_for<Word>(part.columns);
    if (part.rows < kRows) block = {};
    for (Word* row : block.words) std::fill(row + part.columns / kBlocks<Word>, row + Left::kStride, 0);
    if constexpr (kReal) {
      widen(part, block.words[0], Left::kStride, level);
      normalize_rows(block, words, level);
    } else {
      Quantizer{level, kHalfLimit}.rows(
          part, {integers(block.words[0]), 2 * Left::kStride, kI16Grain, block.scales});
    }
    TESSERA_KERNEL(row_level(level), find_row_terms<Word>)(block, words);
  }
};

}  // namespace
}  // namespace tessera::winograd

namespace tessera {

BackendList winograd_backends() {
  using winograd::WinogradBackend;
  using Use = MatmulBackend::Use;
  static const WinogradBackend<float> f32("winograd-f32-avx512", CpuLevel::avx512, Use::with_spare_adders);
  static const WinogradBackend<std::uint32_t> i16("winograd-i16-avx512", CpuLevel::avx512,
                                                  Use::with_spare_adders);
  // These let a CPU without AVX-512 test them.
  const CpuLevel below = std::min(cpu_level(), CpuLevel::avx2);
  static const WinogradBackend<float> wide_f32("winograd-f32-wide", below, Use::in_tests);
  static const WinogradBackend<std::uint32_t> wide_i16("winograd-i16-wide", below, Use::in_tests);
  return {&f32, &i16, &wide_f32, &wide_i16};
}

}  // namespace tessera
#endif
