#include "linalg/product.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "linalg/dnnl.h"
#include "linalg/kernel.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

ProductKernel kernel_of(const ProductMethod& method) {
  return product_kernel(method.level, method.tile_shape);
}

ElementType part_type(const ProductMethod& method) {
  return method.engine == ProductEngine::onednn ? ElementType::bf16 : ElementType::f32;
}

// With each number split into a high and a low part, l * r = l.low * r.high + l.high * r.low + l.high *
// r.high, to 2^-16. Laid end to end along the depth, the terms make one product. The small ones go first.
std::size_t count_terms(const ProductMethod& method) {
  return 1 + (method.left == OperandForm::bf16_split) + (method.right == OperandForm::bf16_split);
}

enum class Side : bool { left, right };

// Writes each of `rows` as its terms, of `depth` parts each, and then zeros up to `height` rows.
void write_terms(const MatrixView& rows, std::size_t height, std::size_t depth, const ProductMethod& method,
                 Side side, char* out) {
  const std::size_t terms = count_terms(method);
  const bool split = (side == Side::left ? method.left : method.right) == OperandForm::bf16_split;
  const std::size_t low_term = !split ? terms : side == Side::left ? 0 : terms - 2;
  const bool as_stored =
      rows.type == ElementType::bf16 && rows.column_stride == 1 && !rows.big_endian && !split;
  const std::size_t term_bytes = depth * size_of(part_type(method));
  const std::size_t used_bytes = rows.columns * size_of(part_type(method));

  constexpr std::size_t kRowsAtOnce = 4;  // what widen() transposes together
  Buffer<float> values(kRowsAtOnce * rows.columns);
  Buffer<std::uint16_t> high(rows.columns);
  Buffer<std::uint16_t> low(rows.columns);
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (!as_stored) {
      if (row % kRowsAtOnce == 0) {
        widen(rows.row_range(row, std::min(kRowsAtOnce, rows.rows - row)), values.data(), rows.columns,
              method.level);
      }
      split_into_bf16({&values[row % kRowsAtOnce * rows.columns], rows.columns}, high.data(), low.data(),
                      method.level);
    }
    for (std::size_t term = 0; term < terms; ++term, out += term_bytes) {
      const char* parts = as_stored
                              ? rows.address(row, 0)
                              : reinterpret_cast<const char*>(term == low_term ? low.data() : high.data());
      if (part_type(method) == ElementType::bf16) {
        std::memcpy(out, parts, used_bytes);
      } else {
        widen({parts, ElementType::bf16, 1, rows.columns}, reinterpret_cast<float*>(out), 0, method.level);
      }
      std::memset(out + used_bytes, 0, term_bytes - used_bytes);
    }
  }
  std::memset(out, 0, (height - rows.rows) * terms * term_bytes);
}

}  // namespace

std::size_t best_row_block(const ProductMethod& method) {
  if (method.engine != ProductEngine::highway) return DnnlProduct::kRows;
  // The block shares L2 with the panels and the output that stream past it.
  constexpr std::size_t kStep = 48;
  const std::size_t fitting = l2_cache_bytes() / 2 / (kLeftStride * sizeof(float));
  return std::clamp<std::size_t>(fitting / kStep, 2, 10) * kStep;
}

std::size_t best_column_block(const ProductMethod& method, std::size_t depth) {
  constexpr std::size_t kMost = 1024;
  if (method.engine == ProductEngine::highway) return kMost;
  // bf16 hardware outruns L3, so the operand should stay in L2.
  const std::size_t panel_bytes = kWidestPanel * count_terms(method) * std::max<std::size_t>(depth, 1) * 2;
  return std::clamp<std::size_t>(l2_cache_bytes() / 2 / panel_bytes * kWidestPanel, 4 * kWidestPanel, kMost);
}

void PackedMatrix::pack(const MatrixView& right, const ProductMethod& method) {
  reset(right.rows, right.columns, method);
  for (std::size_t index = 0; index < panels(); ++index) {
    const std::size_t first = index * panel_width_;
    fill_panel(index, right.block(0, first, depth_, std::min(panel_width_, columns_ - first)));
  }
}

void PackedMatrix::reset(std::size_t depth, std::size_t columns, const ProductMethod& method) {
  method_ = method;
  depth_ = depth;
  columns_ = columns;
  const bool wants_dnnl = method.engine != ProductEngine::highway && depth != 0;
  dnnl_ = wants_dnnl ? DnnlProduct::find(count_terms(method) * depth, part_type(method)) : nullptr;
  if (dnnl_ == nullptr) method_.engine = ProductEngine::highway;
  panel_width_ = dnnl_ != nullptr ? DnnlProduct::kColumns : kernel_of(method_).panel_width;
  panel_bytes_ =
      round_up(dnnl_ != nullptr ? dnnl_->packed_bytes() : depth * panel_width_ * sizeof(float), 64);
  bytes_.clear();
  bytes_.resize(panels() * panel_bytes_);
}

void PackedMatrix::fill_panel(std::size_t panel, const MatrixView& its_columns) {
  char* bytes = bytes_.data() + panel * panel_bytes_;
  if (dnnl_ != nullptr) {
    Buffer<char> terms(panel_width_ * count_terms(method_) * depth_ * size_of(part_type(method_)));
    write_terms(its_columns.transposed(), panel_width_, depth_, method_, Side::right, terms.data());
    dnnl_->pack(terms.data(), bytes);
    return;
  }
  const std::span values(reinterpret_cast<float*>(bytes), depth_ * panel_width_);
  if (its_columns.columns < panel_width_) std::fill(values.begin(), values.end(), 0.0F);
  widen(its_columns, values.data(), panel_width_, method_.level);
  if (method_.right == OperandForm::bf16) round_to_bf16(values, method_.level);
}

void Multiplier::multiply(const MatrixView& left, const PackedMatrix& right, ProductOutput out,
                          const AfterTile& after_tile) {
  out.columns = std::min(out.columns, right.columns() - out.first_column);
  const std::size_t block = best_row_block(right.method());
  for (std::size_t row = 0; row < left.rows; row += block, out.data += block * out.stride) {
    const MatrixView rows = left.row_range(row, std::min(block, left.rows - row));
    if (right.dnnl_ != nullptr) {
      multiply_with_dnnl(rows, row, right, out, after_tile);
    } else {
      multiply_with_highway(rows, row, right, out, after_tile);
    }
  }
}

void Multiplier::multiply_with_highway(const MatrixView& left, std::size_t first_row,
                                       const PackedMatrix& right, const ProductOutput& out,
                                       const AfterTile& after_tile) {
  const ProductMethod& method = right.method();
  const ProductKernel kernel = kernel_of(method);
  const std::size_t width = kernel.panel_width;
  floats_.clear();
  floats_.resize(round_up(left.rows, kernel.tile_rows) * kLeftStride);
  std::fill(floats_.begin() + left.rows * kLeftStride, floats_.end(), 0.0F);

  for (std::size_t k = 0; k == 0 || k < left.columns; k += kDepthBlock) {
    const std::size_t depth = std::min(kDepthBlock, left.columns - k);
    const bool last = k + depth == left.columns;
    widen(left.block(0, k, left.rows, depth), floats_.data(), kLeftStride, method.level);
    if (method.left == OperandForm::bf16) {
      for (std::size_t row = 0; row < left.rows; ++row)
        round_to_bf16({&floats_[row * kLeftStride], depth}, method.level);
    }
    const auto panel = [&](std::size_t column, std::size_t from) {
      return reinterpret_cast<const float*>(right.panel((out.first_column + column) / width)) + from * width;
    };
    for (std::size_t column = 0; column < out.columns; column += width) {
      const std::size_t columns = std::min(width, out.columns - column);
      kernel.multiply({.left = floats_.data(),
                       .panel = panel(column, k),
                       .next_panel = column + width < out.columns ? panel(column + width, k)
                                                                  : panel(0, last ? 0 : k + depth),
                       .out = out.data + column,
                       .out_stride = out.stride,
                       .rows = left.rows,
                       .columns = columns,
                       .depth = depth,
                       .accumulate = out.accumulate || k != 0});
      if (last && after_tile) {
        after_tile({out.data + column, out.stride, first_row, out.first_column + column, left.rows, columns});
      }
    }
  }
}

void Multiplier::multiply_with_dnnl(const MatrixView& left, std::size_t first_row, const PackedMatrix& right,
                                    const ProductOutput& out, const AfterTile& after_tile) {
  constexpr std::size_t kRows = DnnlProduct::kRows;
  constexpr std::size_t kWidth = DnnlProduct::kColumns;
  const ProductMethod& method = right.method();
  const std::size_t left_bytes = kRows * count_terms(method) * right.depth() * size_of(part_type(method));
  parts_.resize(left_bytes + right.dnnl_->scratch_bytes());
  floats_.resize(kRows * kWidth);
  write_terms(left, kRows, right.depth(), method, Side::left, parts_.data());

  for (std::size_t column = 0; column < out.columns; column += kWidth) {
    const std::size_t columns = std::min(kWidth, out.columns - column);
    right.dnnl_->multiply(parts_.data(), right.panel((out.first_column + column) / kWidth), floats_.data(),
                          parts_.data() + left_bytes);
    float* const tile = out.data + column;
    if (out.accumulate) {
      for (std::size_t row = 0; row < left.rows; ++row) {
        add_to({tile + row * out.stride, columns}, &floats_[row * kWidth], method.level);
      }
    } else {
      widen(MatrixView::of(floats_.data(), left.rows, columns, kWidth), tile, out.stride, method.level);
    }
    if (after_tile) after_tile({tile, out.stride, first_row, out.first_column + column, left.rows, columns});
  }
}

}  // namespace tessera
