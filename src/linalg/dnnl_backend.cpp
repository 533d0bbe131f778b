// bf16 GEMMs through oneDNN, in tiles of one shape over the whole depth.
#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "linalg/backends.h"
#include "linalg/dnnl.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

// With each number split into a high and a low part, l * r = l.low * r.high + l.high * r.low + l.high *
// r.high, to 2^-16. Laid end to end along the depth, the terms make one GEMM. The small ones go first.
class DnnlBackend final : public MatmulBackend {
 public:
  // Parts that are held as f32 let any CPU run the same calls.
  DnnlBackend(ElementType parts, bool split_left, bool split_right)
      : MatmulBackend(
            {.name = parts == ElementType::bf16 ? "bf16-onednn" : "bf16-onednn-emulated",
             .precision = Precision::bf16,
             .level = parts == ElementType::bf16 ? CpuLevel::avx512 : CpuLevel::portable,
             .extension = parts == ElementType::bf16 ? CpuExtension::avx512_bf16 : CpuExtension::none,
             .panel_width = kSide,
             .depth_block = SIZE_MAX,
             .row_block = kSide}),
        parts_(parts),
        terms_(1 + split_left + split_right),
        left_low_term_(split_left ? 0 : terms_),
        right_low_term_(split_right ? terms_ - 2 : terms_) {}

  bool runs_at(CpuLevel level) const override { return MatmulBackend::runs_at(level) && DnnlGemm::loads(); }

  // bf16 hardware outruns L3, so the operand should stay in L2.
  std::size_t column_block(std::size_t depth) const override {
    const std::size_t bytes = kSide * terms_ * std::max<std::size_t>(depth, 1) * 2;
    return std::clamp<std::size_t>(l2_cache_bytes() / 2 / bytes, 4, 8) * kSide;
  }

  std::size_t panel_bytes(std::size_t depth) const override {
    return depth == 0 ? 0 : round_up(gemm(depth).packed_bytes(), 64);
  }

  void pack_right(const MatrixView& block, char* panel) const override {
    if (block.rows == 0) return;
    Buffer<char> terms(tile_bytes(block.rows));
    write_terms(block.transposed(), right_low_term_, terms.data());
    gemm(block.rows).pack(terms.data(), panel);
  }

  // The tile of results and oneDNN's scratch space go with the operand.
  void pack_left(const MatrixView& block, Buffer<char>& packed) const override {
    const std::size_t depth = block.columns;
    packed.resize(kResultBytes + tile_bytes(depth) + (depth == 0 ? 0 : gemm(depth).scratch_bytes()));
    write_terms(block, left_low_term_, packed.data() + kResultBytes);
  }

  void multiply(const Strip& strip) const override {
    auto* const result = reinterpret_cast<float*>(strip.left);
    char* const left = strip.left + kResultBytes;
    if (strip.depth == 0) std::fill_n(result, kSide * kSide, 0.0F);
    if (strip.depth != 0)
      gemm(strip.depth).multiply(left, strip.panel, result, left + tile_bytes(strip.depth));
    if (!strip.accumulate)
      return widen(MatrixView::of(result, strip.rows, strip.columns, kSide), strip.out, strip.out_stride);
    for (std::size_t row = 0; row < strip.rows; ++row)
      add_to({strip.out + row * strip.out_stride, strip.columns}, result + row * kSide, cpu_level());
  }

 private:
  static constexpr std::size_t kSide = DnnlGemm::kSide;
  static constexpr std::size_t kResultBytes = kSide * kSide * sizeof(float);

  const DnnlGemm& gemm(std::size_t depth) const { return DnnlGemm::of(terms_ * depth, parts_); }
  std::size_t tile_bytes(std::size_t depth) const { return kSide * terms_ * depth * size_of(parts_); }

  // Writes each of `rows` as its terms, and then zeros up to a whole tile.
  void write_terms(const MatrixView& rows, std::size_t low_term, char* out) const {
    const std::size_t depth = rows.columns;
    const bool as_stored =
        rows.type == ElementType::bf16 && rows.column_stride == 1 && !rows.big_endian && low_term == terms_;
    char* const end = out + tile_bytes(depth);
    constexpr std::size_t kRowsAtOnce = 4;  // what widen() transposes together
    Buffer<float> values(kRowsAtOnce * depth);
    Buffer<std::uint16_t> high(depth);
    Buffer<std::uint16_t> low(depth);
    for (std::size_t row = 0; row < rows.rows; ++row) {
      if (!as_stored) {
        if (row % kRowsAtOnce == 0)
          widen(rows.row_range(row, std::min(kRowsAtOnce, rows.rows - row)), values.data(), depth);
        split_into_bf16({&values[row % kRowsAtOnce * depth], depth}, high.data(), low.data(), cpu_level());
      }
      for (std::size_t term = 0; term < terms_; ++term, out += depth * size_of(parts_)) {
        const char* parts = as_stored
                                ? rows.address(row, 0)
                                : reinterpret_cast<const char*>(term == low_term ? low.data() : high.data());
        if (parts_ == ElementType::bf16) std::memcpy(out, parts, 2 * depth);
        if (parts_ == ElementType::f32)
          widen({parts, ElementType::bf16, 1, depth}, reinterpret_cast<float*>(out), 0);
      }
    }
    std::fill(out, end, 0);
  }

  ElementType parts_;
  std::size_t terms_;
  std::size_t left_low_term_;  // terms_ for none
  std::size_t right_low_term_;
};

}  // namespace

const MatmulBackend* split_backend(bool split_left, bool split_right, CpuLevel level, bool in_f32) {
  using enum ElementType;
  static const DnnlBackend all[] = {{bf16, false, false}, {bf16, false, true}, {bf16, true, false},
                                    {bf16, true, true},   {f32, false, false}, {f32, false, true},
                                    {f32, true, false},   {f32, true, true}};
  const DnnlBackend& backend = all[4 * in_f32 + 2 * split_left + split_right];
  return (in_f32 || level == CpuLevel::amx) && backend.runs_at(level) ? &backend : nullptr;
}

BackendList dnnl_backends() {
  static const DnnlBackend backend(ElementType::bf16, false, false);
  return {&backend};
}

}  // namespace tessera
