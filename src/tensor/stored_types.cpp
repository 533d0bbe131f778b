#include "tensor/stored_types.h"

#include <algorithm>

#include "base/simd.h"
#include "tensor/matrix_view.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/stored_types.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tensor/widening/blocks-inl.h"
#include "tensor/widening/codebook_blocks-inl.h"
#include "tensor/widening/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE::widening {
namespace {

// `Decode` turns a block of `Size` bytes into its `Count` values.
template <std::size_t Count, std::size_t Size, auto Decode>
void widen_blocks(const MatrixView& tile, float* out, std::size_t out_stride) {
  for (std::size_t row = 0; row < tile.rows; ++row) {
    const std::size_t first = tile.origin + row * tile.row_stride;
    Bytes block = reinterpret_cast<Bytes>(tile.data) + first / Count * Size;
    float* next = out + row * out_stride;
    for (std::size_t left = tile.columns, skipped = first % Count; left != 0; skipped = 0) {
      const bool is_whole = skipped == 0 && left >= Count;
      const std::size_t count = is_whole ? left / Count * Count : std::min(Count - skipped, left);
      float part[Count];
      float* target = is_whole ? next : part;
      for (std::size_t i = 0; i < count; i += Count, block += Size) Decode(block, target + i);
      if (!is_whole) std::copy_n(part + skipped, count, next);
      next += count;
      left -= count;
    }
  }
}

using GgufCode = std::optional<std::uint32_t>;

constexpr StoredType plain(ElementType type, std::string_view name) {
  return {type, name, {}, {1, size_of(type)}};
}

template <ElementType Type, std::size_t Size>
constexpr StoredType numbers(std::string_view name, GgufCode code = {}) {
  return {Type, name, code, {1, Size}, widen_numbers<Type, Size>};
}

template <std::size_t Count, std::size_t Size, auto Decode>
constexpr StoredType blocks(ElementType type, std::string_view name, GgufCode code = {}) {
  return {type, name, code, {Count, Size}, widen_blocks<Count, Size, Decode>};
}

std::span<const StoredType> table() {
  using enum ElementType;
  static constexpr StoredType kTypes[] = {
      numbers<f32, 4>("f32", 0),
      numbers<f16, 2>("f16", 1),
      numbers<bf16, 2>("bf16", 30),
      plain(f64, "f64"),
      plain(i8, "i8"),
      plain(i16, "i16"),
      plain(i32, "i32"),
      plain(i64, "i64"),
      plain(u8, "u8"),
      plain(u16, "u16"),
      plain(u32, "u32"),
      plain(u64, "u64"),
      plain(boolean, "bool"),
      blocks<32, 34, decode_q8_0>(q8_0, "Q8_0", 8),
      blocks<32, 18, decode_q4_or_q5<4, false>>(q4_0, "Q4_0", 2),
      blocks<32, 20, decode_q4_or_q5<4, true>>(q4_1, "Q4_1", 3),
      blocks<32, 22, decode_q4_or_q5<5, false>>(q5_0, "Q5_0", 6),
      blocks<32, 24, decode_q4_or_q5<5, true>>(q5_1, "Q5_1", 7),
      blocks<128, 18, decode_q1_0>(q1_0, "Q1_0", 41),
      blocks<64, 18, decode_q2_0>(q2_0, "Q2_0", 42),
      blocks<256, 84, decode_q2_k>(q2_k, "Q2_K", 10),
      blocks<256, 110, decode_q3_k>(q3_k, "Q3_K", 11),
      blocks<256, 144, decode_q4_k_or_q5_k<4>>(q4_k, "Q4_K", 12),
      blocks<256, 176, decode_q4_k_or_q5_k<5>>(q5_k, "Q5_K", 13),
      blocks<256, 210, decode_q6_k>(q6_k, "Q6_K", 14),
      blocks<256, 50, decode_iq1_s>(iq1_s, "IQ1_S", 19),
      blocks<256, 56, decode_iq1_m>(iq1_m, "IQ1_M", 29),
      blocks<256, 66, decode_iq2_xxs>(iq2_xxs, "IQ2_XXS", 16),
      blocks<256, 74, decode_iq2_xs>(iq2_xs, "IQ2_XS", 17),
      blocks<256, 82, decode_iq2_s>(iq2_s, "IQ2_S", 22),
      blocks<256, 98, decode_iq3_xxs>(iq3_xxs, "IQ3_XXS", 18),
      blocks<256, 110, decode_iq3_s>(iq3_s, "IQ3_S", 21),
      blocks<32, 18, decode_iq4_nl>(iq4_nl, "IQ4_NL", 20),
      blocks<256, 136, decode_iq4_xs>(iq4_xs, "IQ4_XS", 23),
      blocks<256, 54, decode_tq1_0>(tq1_0, "TQ1_0", 34),
      blocks<256, 66, decode_tq2_0>(tq2_0, "TQ2_0", 35),
      blocks<32, 17, decode_mxfp4>(mxfp4, "MXFP4", 39),
      blocks<64, 36, decode_nvfp4>(nvfp4, "NVFP4", 40),
      numbers<f8_e4m3, 1>("F8_E4M3", 43),
      numbers<f8_e5m2, 1>("F8_E5M2"),
      numbers<f8_e8m0, 1>("F8_E8M0"),
      numbers<signed8, 1>("INT8"),
      blocks<8, 4, decode_fp4>(fp4, "FP4"),
      blocks<8, 4, decode_shuffled<0, 16, 4, 20, 8, 24, 12, 28>>(awq4, "INT4"),
      blocks<8, 4, decode_shuffled<4, 0, 12, 8, 20, 16, 28, 24>>(high_first4, "INT4"),
      blocks<8, 1, decode_packed<1>>(packed1, "INT1"),
      blocks<8, 2, decode_packed<2>>(packed2, "INT2"),
      blocks<8, 3, decode_packed<3>>(packed3, "INT3"),
      blocks<8, 4, decode_packed<4>>(packed4, "INT4"),
      blocks<8, 5, decode_packed<5>>(packed5, "INT5"),
      blocks<8, 6, decode_packed<6>>(packed6, "INT6"),
      blocks<8, 7, decode_packed<7>>(packed7, "INT7"),
      numbers<packed8, 1>("INT8"),
      {down1, "INT1", {}, {8, 1}, widen_packed_down},
      {down2, "INT2", {}, {8, 2}, widen_packed_down},
      {down3, "INT3", {}, {8, 3}, widen_packed_down},
      {down4, "INT4", {}, {8, 4}, widen_packed_down},
      {down5, "INT5", {}, {8, 5}, widen_packed_down},
      {down6, "INT6", {}, {8, 6}, widen_packed_down},
      {down7, "INT7", {}, {8, 7}, widen_packed_down},
      {down8, "INT8", {}, {8, 8}, widen_packed_down},
  };
  static_assert(std::ranges::all_of(
      kTypes, [](const StoredType& row) { return &row == kTypes + static_cast<int>(row.type); }));
  return kTypes;
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE::widening
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

std::span<const StoredType> stored_types(CpuLevel level) { return TESSERA_KERNEL(level, widening::table)(); }

std::string_view name_of(ElementType type) { return stored_type(type).name; }

}  // namespace tessera
#endif
