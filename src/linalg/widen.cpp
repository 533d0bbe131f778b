#include "linalg/widen.h"

#include <algorithm>
#include <cstring>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/widen.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/load-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

// Takes any type and order, and the edges that the others leave.
void widen_plainly(const MatrixView& from, float* out, std::size_t out_stride) {
  if (from.columns == 0) return;
  for (std::size_t row = 0; row < from.rows; ++row) {
    for (std::size_t column = 0; column < from.columns; ++column) {
      float* target = out + row * out_stride + column;
      if (from.type == ElementType::f32 && !from.big_endian) {
        std::memcpy(target, from.address(row, column), sizeof(float));
      } else {
        *target = static_cast<float>(from.at(row, column));
      }
    }
  }
}

template <ElementType Type>
void widen_rows(const MatrixView& from, float* out, std::size_t out_stride) {
  // Short rows far apart defeat the hardware's prefetcher.
  constexpr std::size_t kRowsAhead = 4;
  const FloatTag d;
  const std::size_t whole = from.columns / kLanes * kLanes;
  const std::size_t ahead = kRowsAhead * from.row_stride * size_of(Type);
  for (std::size_t row = 0; row < from.rows; ++row) {
    const char* source = from.address(row, 0);
    float* target = out + row * out_stride;
    const char* later = row + kRowsAhead < from.rows ? source + ahead : source;
    for (std::size_t i = 0; i < whole; i += kLanes) {
      __builtin_prefetch(later + i * size_of(Type));
      hn::StoreU(load_floats<Type>(d, source, i), d, target + i);
    }
  }
  widen_plainly(from.block(0, whole, from.rows, from.columns - whole), out + whole, out_stride);
}

#if HWY_TARGET != HWY_SCALAR
// Four numbers from each of the columns 0, 4, 8 and so on, which start `step` bytes apart.
template <ElementType Type, class D>
HWY_INLINE hn::Vec<D> load_fours(D d, const char* source, std::size_t step) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return load_floats<Type>(d, source, 0);
  } else {
    const hn::Half<D> half;
    const char* const upper = source + hn::MaxLanes(half) * step;
    return hn::Combine(d, load_fours<Type>(half, upper, step), load_fours<Type>(half, source, step));
  }
}

// Transposes squares of four, the most that shuffles do alike on every CPU. Two neighbouring bf16 numbers
// move as one f32, and are parted afterwards, which halves the shuffles.
template <ElementType Type>
void widen_columns(const MatrixView& from, float* out, std::size_t out_stride) {
  constexpr bool kInPairs = Type == ElementType::bf16;
  constexpr ElementType kLoaded = kInPairs ? ElementType::f32 : Type;
  constexpr std::size_t kRows = kInPairs ? 8 : 4;
  const FloatTag d;
  const hn::RebindToUnsigned<FloatTag> du;
  const std::size_t rows = from.rows / kRows * kRows;
  const std::size_t columns = from.columns / kLanes * kLanes;
  const std::size_t step = from.column_stride * size_of(Type);
  for (std::size_t column = 0; column < columns; column += kLanes) {
    const char* source = from.address(0, column);
    float* target = out + column;
    const auto store = [&](Floats values) HWY_ATTR {
      if constexpr (kInPairs) {
        hn::StoreU(hn::BitCast(d, hn::ShiftLeft<16>(hn::BitCast(du, values))), d, target);
        target += out_stride;
        values = hn::And(values, hn::BitCast(d, hn::Set(du, 0xFFFF0000)));
      }
      hn::StoreU(values, d, target);
      target += out_stride;
    };
    for (std::size_t row = 0; row < rows; row += kRows, source += kRows * size_of(Type)) {
      const Floats a = load_fours<kLoaded>(d, source, step);
      const Floats b = load_fours<kLoaded>(d, source + step, step);
      const Floats c = load_fours<kLoaded>(d, source + 2 * step, step);
      const Floats e = load_fours<kLoaded>(d, source + 3 * step, step);
      const Floats ac_low = hn::InterleaveLower(d, a, c);
      const Floats be_low = hn::InterleaveLower(d, b, e);
      const Floats ac_high = hn::InterleaveUpper(d, a, c);
      const Floats be_high = hn::InterleaveUpper(d, b, e);
      store(hn::InterleaveLower(d, ac_low, be_low));
      store(hn::InterleaveUpper(d, ac_low, be_low));
      store(hn::InterleaveLower(d, ac_high, be_high));
      store(hn::InterleaveUpper(d, ac_high, be_high));
    }
  }
  widen_plainly(from.block(0, columns, rows, from.columns - columns), out + columns, out_stride);
  widen_plainly(from.row_range(rows, from.rows - rows), out + rows * out_stride, out_stride);
}
#endif

template <ElementType Type>
void widen_as(const MatrixView& from, float* out, std::size_t out_stride) {
  if (from.column_stride == 1) return widen_rows<Type>(from, out, out_stride);
#if HWY_TARGET != HWY_SCALAR
  if (from.row_stride == 1) return widen_columns<Type>(from, out, out_stride);
#endif
  widen_plainly(from, out, out_stride);
}

// Blocks lie along the stored rows. A transposed view goes through a buffer that stays in L1.
void widen_quantized(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level) {
  if (from.column_stride == 1) return dequantize(from, out, out_stride, level);
  constexpr std::size_t kValues = 4096;
  float stored[kValues];
  const std::size_t rows = std::clamp<std::size_t>(from.rows, 1, 256);
  const std::size_t columns = kValues / rows / 16 * 16;
  for (std::size_t column = 0; column < from.columns; column += columns) {
    for (std::size_t row = 0; row < from.rows; row += rows) {
      const MatrixView part =
          from.block(row, column, std::min(rows, from.rows - row), std::min(columns, from.columns - column));
      dequantize(part.transposed(), stored, rows, level);
      widen_as<ElementType::f32>(MatrixView::of(stored, part.columns, part.rows, rows).transposed(),
                                 out + row * out_stride + column, out_stride);
    }
  }
}

void widen_matrix(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level) {
  if (is_quantized(from.type)) return widen_quantized(from, out, out_stride, level);
  if (from.big_endian) return widen_plainly(from, out, out_stride);
  switch (from.type) {
    case ElementType::f32:
      return widen_as<ElementType::f32>(from, out, out_stride);
    case ElementType::f16:
      return widen_as<ElementType::f16>(from, out, out_stride);
    case ElementType::bf16:
      return widen_as<ElementType::bf16>(from, out, out_stride);
    default:
      return widen_plainly(from, out, out_stride);
  }
}

void add_values(std::span<float> sums, const float* terms) {
  const FloatTag d;
  std::size_t i = 0;
  for (; i + kLanes <= sums.size(); i += kLanes) {
    hn::StoreU(hn::Add(hn::LoadU(d, &sums[i]), hn::LoadU(d, terms + i)), d, &sums[i]);
  }
  for (; i < sums.size(); ++i) sums[i] += terms[i];
}

HWY_INLINE Floats rounded(Floats values) {
  const FloatTag d;
  const hn::RebindToUnsigned<FloatTag> du;
  const auto bits = hn::BitCast(du, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
  const auto nearest = hn::And(hn::Add(hn::Add(bits, odd), hn::Set(du, 0x7FFF)), hn::Set(du, 0xFFFF0000));
  return hn::IfThenElse(hn::Eq(values, values), hn::BitCast(d, nearest),
                        hn::BitCast(d, hn::Set(du, 0x7FC00000)));
}

void round_values(std::span<float> values) {
  const FloatTag d;
  std::size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes)
    hn::StoreU(rounded(hn::LoadU(d, &values[i])), d, &values[i]);
  for (; i < values.size(); ++i) values[i] = from_bf16(to_bf16(values[i]));
}

void narrow_values(std::span<const float> values, std::uint16_t* out) {
  const hn::Rebind<std::uint16_t, FloatTag> narrow;
  std::size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
    const auto bits =
        hn::BitCast(hn::RebindToUnsigned<FloatTag>(), rounded(hn::LoadU(FloatTag(), &values[i])));
    const auto halves = hn::BitCast(hn::RebindToSigned<FloatTag>(), hn::ShiftRight<16>(bits));
    hn::StoreU(hn::DemoteTo(narrow, halves), narrow, out + i);
  }
  for (; i < values.size(); ++i) out[i] = to_bf16(values[i]);
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void widen(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level) {
  TESSERA_KERNEL(level, widen_matrix)(from, out, out_stride, level);
}

void add_to(std::span<float> sums, const float* terms, CpuLevel level) {
  TESSERA_KERNEL(level, add_values)(sums, terms);
}

void round_to_bf16(std::span<float> values, CpuLevel level) { TESSERA_KERNEL(level, round_values)(values); }

void narrow_to_bf16(std::span<const float> values, std::uint16_t* out, CpuLevel level) {
  TESSERA_KERNEL(level, narrow_values)(values, out);
}

}  // namespace tessera
#endif
