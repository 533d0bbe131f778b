// Widens a tile of codes, and then makes each of its tensor's adjustments while the tile is in the cache.
// Each rounds on its own, so every CpuLevel gives the same bits.
#include <algorithm>
#include <vector>

#include "base/simd.h"
#include "tensor/scaling.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/widening/adjust.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tensor/widening/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE::widening {
namespace {

// The part of an adjustment's operand that a tile needs, in f32.
struct Terms {
  Terms(const MatrixView& part, CpuLevel level) : width(part.columns), values(part.rows * part.columns) {
    dequantize(part, values.data(), width, level);
  }
  std::size_t width;
  std::vector<float> values;
};

template <Operation Op, class V>
HWY_INLINE V combined(V values, V terms) {
  if constexpr (Op == Operation::add) {
    return values + terms;
  } else if constexpr (Op == Operation::subtract) {
    return values - terms;
  } else if constexpr (Op == Operation::multiply) {
    return values * terms;
  } else {
    return values / terms;
  }
}

// The first `head` values of the row take the first term, and each later term has `block` of them.
template <Operation Op>
HWY_INLINE void combine_blocks(float* row, std::size_t count, const float* terms, std::size_t head,
                               std::size_t block) {
  for (const float* end = row + count; row != end; row += head, head = block) {
    head = std::min<std::size_t>(head, end - row);
    const float term = *terms++;
    fill(row, head, [&](auto d, std::size_t i) HWY_ATTR {
      return combined<Op>(hn::LoadU(d, row + i), hn::Set(d, term));
    });
  }
}

template <Operation Op>
void combine(const Adjustment& by, const MatrixView& tile, float* out, std::size_t out_stride,
             CpuLevel level) {
  const MatrixView operand = by.operand.matrix();
  const std::size_t count = tile.columns;
  if (operand.rows * operand.columns == 1) {
    float term = 0;
    dequantize(operand, &term, 0, level);
    for (std::size_t row = 0; row < tile.rows; ++row)
      combine_blocks<Op>(out + row * out_stride, count, &term, count, count);
    return;
  }
  if (by.matrix.columns != tile.row_stride && tile.rows > 1) {  // blocks run on from one row into the next
    for (std::size_t row = 0; row < tile.rows; ++row)
      combine<Op>(by, tile.row_range(row, 1), out + row * out_stride, 0, level);
    return;
  }

  const std::size_t first_row = tile.origin / by.matrix.columns;
  const std::size_t column = tile.origin % by.matrix.columns;
  const std::int32_t* groups = by.groups_of(Axis::columns);
  const std::size_t left = groups != nullptr ? 0 : column / by.block.columns;
  const std::size_t right = groups != nullptr ? operand.columns : (column + count - 1) / by.block.columns + 1;
  const auto [top, bottom] = by.operand_rows(first_row, tile.rows);
  const Terms terms(operand.block(top, left, bottom - top, right - left), level);
  const std::size_t head = by.block.columns - column % by.block.columns;
  Adjustment::Band band{};
  for (std::size_t row = first_row; row < first_row + tile.rows; ++row, out += out_stride) {
    if (row >= band.end) band = by.band_at(row);
    const float* own = &terms.values[(band.operand_row - top) * terms.width];
    if (groups != nullptr) {
      fill(out, count, [&](auto d, std::size_t i) HWY_ATTR {
        const auto chosen = load_ints<std::int32_t>(groups + column + i, d);
        return combined<Op>(hn::LoadU(d, out + i), hn::GatherIndex(d, own, chosen));
      });
    } else if (by.block.columns == 1) {
      fill(out, count, [&](auto d, std::size_t i) HWY_ATTR {
        return combined<Op>(hn::LoadU(d, out + i), hn::LoadU(d, own + i));
      });
    } else {
      combine_blocks<Op>(out, count, own, head, by.block.columns);
    }
  }
}

void look_up_levels(const Adjustment& by, const MatrixView& tile, float* out, std::size_t out_stride,
                    CpuLevel level) {
  const Terms table(by.operand.matrix(), level);
  const float* levels = table.values.data();
  const bool is_short = table.width == 16;
  for (std::size_t row = 0; row < tile.rows; ++row, out += out_stride) {
    fill(out, tile.columns, [&](auto d, std::size_t i) HWY_ATTR {
      const auto codes = hn::ConvertTo(hn::RebindToSigned<decltype(d)>(), hn::LoadU(d, out + i));
      return is_short ? level_of(levels, codes, d) : hn::GatherIndex(d, levels, codes);
    });
  }
}

void adjust(const Adjustment& by, const MatrixView& tile, float* out, std::size_t out_stride,
            CpuLevel level) {
  using enum Operation;
  // In the order of Operation.
  constexpr std::array kKernels = {combine<add>, combine<subtract>, combine<multiply>, combine<divide>,
                                   look_up_levels};
  kKernels[static_cast<std::size_t>(by.operation)](by, tile, out, out_stride, level);
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE::widening
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

void dequantize(const MatrixView& from, float* out, std::size_t out_stride, CpuLevel level) {
  if (from.columns == 0) return;
  const auto widen = stored_types(level)[static_cast<std::size_t>(from.type)].widen;
  if (from.scaling == nullptr) return widen(from, out, out_stride);
  constexpr std::size_t kTileValues = 4096;
  const std::size_t height = std::max<std::size_t>(kTileValues / from.columns, 1);
  for (std::size_t row = 0; row < from.rows; row += height) {
    const MatrixView tile = from.row_range(row, std::min(height, from.rows - row));
    widen(tile, out + row * out_stride, out_stride);
    for (const Adjustment& adjustment : from.scaling->adjustments)
      TESSERA_KERNEL(level, widening::adjust)(adjustment, tile, out + row * out_stride, out_stride, level);
  }
}

}  // namespace tessera
#endif
