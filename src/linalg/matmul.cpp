#include "linalg/matmul.h"

#include <algorithm>

namespace tessera {

void PackedMatrix::pack(const MatrixView& right, const MatmulBackend& backend) {
  reset(right.rows, right.columns, backend);
  for (std::size_t first = 0; first < columns_; first += panel_width()) {
    fill_panel(first / panel_width(),
               right.block(0, first, depth_, std::min(panel_width(), columns_ - first)));
  }
}

void PackedMatrix::pack_on_use(const MatrixView& right, const MatmulBackend& backend) {
  reset(right.rows, 0, backend);
  columns_ = right.columns;
  stored_ = right;
}

void PackedMatrix::reset(std::size_t depth, std::size_t columns, const MatmulBackend& backend) {
  backend_ = &backend;
  depth_ = depth;
  columns_ = columns;
  stored_.reset();
  const std::size_t block = backend.traits().depth_block;
  block_bytes_ = backend.panel_bytes(std::min(block, depth));
  panel_bytes_ = depth / block * block_bytes_ + backend.panel_bytes(depth % block);
  bytes_.clear();
  bytes_.resize(panels() * panel_bytes_);
}

void PackedMatrix::fill_panel(std::size_t panel, const MatrixView& its_columns) {
  const std::size_t block = backend_->traits().depth_block;
  for (std::size_t k = 0; k < depth_; k += block)
    backend_->pack_right(its_columns.row_range(k, std::min(block, depth_ - k)), &bytes_[offset(panel, k)]);
}

Strip::Upcoming PackedMatrix::source_of(std::size_t row, std::size_t column) const {
  const std::size_t depth = std::min(backend_->traits().depth_block, depth_ - row);
  if (!stored_) return {&bytes_[offset(column / panel_width(), row)], backend_->panel_bytes(depth), 1};
  MatrixView block = stored_->block(row, column, depth, std::min(panel_width(), columns_ - column));
  if (block.column_stride != 1) block = block.transposed();
  return {block.data + bytes_of(block.type, block.origin), bytes_of(block.type, block.columns), block.rows,
          bytes_of(block.type, block.row_stride)};
}

void Matmul::multiply(const MatrixView& left, const PackedMatrix& right, MatmulOutput out,
                      const AfterTile& after_tile) {
  out.columns = std::min(out.columns, right.columns() - out.first_column);
  if (right.stored_) panel_.resize(right.block_bytes_);
  const std::size_t block =
      right.stored_ ? right.backend().long_row_block() : right.backend().traits().row_block;
  for (std::size_t row = 0; row < left.rows; row += block, out.data += block * out.stride)
    multiply_rows(left.row_range(row, std::min(block, left.rows - row)), row, right, out, after_tile);
}

void Matmul::multiply_rows(const MatrixView& left, std::size_t first_row, const PackedMatrix& right,
                           const MatmulOutput& out, const AfterTile& after_tile) {
  const MatmulBackend& backend = right.backend();
  const std::size_t width = right.panel_width();
  const std::size_t block = backend.traits().depth_block;
  for (std::size_t k = 0; k == 0 || k < left.columns; k += block) {
    const std::size_t depth = std::min(block, left.columns - k);
    const bool last = k + depth == left.columns;
    if (depth != 0) backend.pack_left(left.block(0, k, left.rows, depth), left_);
    for (std::size_t column = 0; column < out.columns; column += width) {
      const MatmulTile tile{out.data + column,         out.stride, first_row,
                            out.first_column + column, left.rows,  std::min(width, out.columns - column)};
      if (depth != 0) {
        const bool row_ends = column + width >= out.columns;
        backend.multiply({.left = left_.data(),
                          .panel = panel_of(right, k, depth, tile),
                          .upcoming = row_ends ? right.source_of(last ? 0 : k + depth, out.first_column)
                                               : right.source_of(k, tile.first_column + width),
                          .out = tile.data,
                          .out_stride = tile.stride,
                          .rows = tile.rows,
                          .columns = tile.columns,
                          .depth = depth,
                          .accumulate = out.accumulate || k != 0});
      } else if (!out.accumulate) {
        for (std::size_t row = 0; row < tile.rows; ++row)
          std::fill_n(tile.data + row * tile.stride, tile.columns, 0.0F);
      }
      if (last && after_tile) after_tile(tile);
    }
  }
}

const char* Matmul::panel_of(const PackedMatrix& right, std::size_t k, std::size_t depth,
                             const MatmulTile& tile) {
  if (!right.stored_) return &right.bytes_[right.offset(tile.first_column / right.panel_width(), k)];
  right.backend().pack_right(right.stored_->block(k, tile.first_column, depth, tile.columns), panel_.data());
  return panel_.data();
}

}  // namespace tessera
