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

void Matmul::multiply(const MatrixView& left, const PackedMatrix& right, MatmulOutput out,
                      const AfterTile& after_tile) {
  out.columns = std::min(out.columns, right.columns() - out.first_column);
  if (right.stored_) panel_.resize(right.block_bytes_);
  const std::size_t block = right.backend().traits().row_block;
  for (std::size_t row = 0; row < left.rows; row += block, out.data += block * out.stride)
    multiply_rows(left.row_range(row, std::min(block, left.rows - row)), row, right, out, after_tile);
}

void Matmul::multiply_rows(const MatrixView& left, std::size_t first_row, const PackedMatrix& right,
                           const MatmulOutput& out, const AfterTile& after_tile) {
  const MatmulBackend& backend = right.backend();
  const std::size_t width = right.panel_width();
  const std::size_t block = backend.traits().depth_block;
  const auto panel = [&](std::size_t column, std::size_t k) -> const char* {
    return right.stored_ ? panel_.data()
                         : &right.bytes_[right.offset((out.first_column + column) / width, k)];
  };
  for (std::size_t k = 0; k == 0 || k < left.columns; k += block) {
    const std::size_t depth = std::min(block, left.columns - k);
    const bool last = k + depth == left.columns;
    backend.pack_left(left.block(0, k, left.rows, depth), left_);
    for (std::size_t column = 0; column < out.columns; column += width) {
      const MatmulTile tile{out.data + column,         out.stride, first_row,
                            out.first_column + column, left.rows,  std::min(width, out.columns - column)};
      if (right.stored_)
        backend.pack_right(right.stored_->block(k, tile.first_column, depth, tile.columns), panel_.data());
      backend.multiply({.left = left_.data(),
                        .panel = panel(column, k),
                        .next_panel = column + width < out.columns ? panel(column + width, k)
                                                                   : panel(0, last ? 0 : k + depth),
                        .out = tile.data,
                        .out_stride = tile.stride,
                        .rows = tile.rows,
                        .columns = tile.columns,
                        .depth = depth,
                        .accumulate = out.accumulate || k != 0});
      if (last && after_tile) after_tile(tile);
    }
  }
}

}  // namespace tessera
