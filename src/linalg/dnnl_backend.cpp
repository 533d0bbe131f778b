// bf16 GEMMs through oneDNN, in tiles of one shape over the whole depth.
#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "linalg/backends.h"
#include "linalg/dnnl.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

class DnnlBackend final : public MatmulBackend {
 public:
  explicit DnnlBackend(ElementType held_as)
      : MatmulBackend(
            {.name = held_as == ElementType::bf16 ? "bf16-onednn" : "bf16-onednn-emulated",
             .precision = Precision::bf16,
             .level = held_as == ElementType::bf16 ? CpuLevel::avx512 : CpuLevel::portable,
             .extension = held_as == ElementType::bf16 ? CpuExtension::avx512_bf16 : CpuExtension::none,
             .use = held_as == ElementType::bf16 ? Use::anywhere : Use::in_tests,
             .panel_width = kSide,
             .depth_block = SIZE_MAX,
             .row_tile = kSide,
             .row_block = kSide}),
        held_as_(held_as) {}

  bool runs_at(CpuLevel level) const override { return MatmulBackend::runs_at(level) && DnnlGemm::loads(); }

  // bf16 hardware outruns L3, so the operand should stay in L2.
  std::size_t column_block(std::size_t depth) const override {
    const std::size_t bytes = kSide * std::max<std::size_t>(depth, 1) * 2;
    return std::clamp<std::size_t>(l2_cache_bytes() / 2 / bytes, 4, 8) * kSide;
  }

  std::size_t long_row_block() const override { return kSide; }

  std::size_t panel_bytes(std::size_t depth) const override {
    return depth == 0 ? 0 : round_up(gemm(depth).packed_bytes(), 64);
  }

  void pack_right(const MatrixView& block, char* panel) const override {
    Buffer<char> tile(tile_bytes(block.rows));
    write_tile(block.transposed(), tile.data());
    gemm(block.rows).pack(tile.data(), panel);
  }

  // The tile of results and oneDNN's scratch space go with the operand.
  void pack_left(const MatrixView& block, Buffer<char>& packed) const override {
    const std::size_t depth = block.columns;
    packed.resize(kResultBytes + tile_bytes(depth) + gemm(depth).scratch_bytes());
    write_tile(block, packed.data() + kResultBytes);
  }

  void multiply(const Strip& strip) const override {
    auto* const result = reinterpret_cast<float*>(strip.left);
    char* const left = strip.left + kResultBytes;
    gemm(strip.depth).multiply(left, strip.panel, result, left + tile_bytes(strip.depth));
    if (!strip.accumulate)
      return widen(MatrixView::of(result, strip.rows, strip.columns, kSide), strip.out, strip.out_stride);
    for (std::size_t row = 0; row < strip.rows; ++row)
      add_to({strip.out + row * strip.out_stride, strip.columns}, result + row * kSide, cpu_level());
  }

 private:
  static constexpr std::size_t kSide = DnnlGemm::kSide;
  static constexpr std::size_t kResultBytes = kSide * kSide * sizeof(float);

  const DnnlGemm& gemm(std::size_t depth) const { return DnnlGemm::of(depth, held_as_); }
  std::size_t tile_bytes(std::size_t depth) const { return kSide * depth * size_of(held_as_); }

  // Writes `rows` rounded to bf16, and then zeros up to a whole tile.
  void write_tile(const MatrixView& rows, char* out) const {
    const std::size_t depth = rows.columns;
    const bool as_stored = rows.type == ElementType::bf16 && rows.column_stride == 1 && !rows.big_endian;
    char* const end = out + tile_bytes(depth);
    Buffer<float> values(kWidenRows * depth);
    Buffer<std::uint16_t> rounded(depth);
    for (std::size_t row = 0; row < rows.rows; ++row, out += depth * size_of(held_as_)) {
      if (!as_stored) {
        if (row % kWidenRows == 0)
          widen(rows.row_range(row, std::min(kWidenRows, rows.rows - row)), values.data(), depth);
        narrow_to_bf16({&values[row % kWidenRows * depth], depth}, rounded.data(), cpu_level());
      }
      const char* halves = as_stored ? rows.address(row, 0) : reinterpret_cast<const char*>(rounded.data());
      if (held_as_ == ElementType::bf16) {
        std::memcpy(out, halves, 2 * depth);
      } else {
        widen({halves, ElementType::bf16, 1, depth}, reinterpret_cast<float*>(out), 0);
      }
    }
    std::fill(out, end, 0);
  }

  ElementType held_as_;
};

}  // namespace

BackendList dnnl_backends() {
  static const DnnlBackend backend(ElementType::bf16);
  static const DnnlBackend emulated(ElementType::f32);
  return {&backend, &emulated};
}

}  // namespace tessera
