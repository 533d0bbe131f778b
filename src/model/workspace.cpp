#include "model/workspace.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tessera {

void Workspace::for_each_block(std::size_t rows, const std::function<void(const Block&)>& work) {
  const std::size_t tiles = divide_up(rows, tile_rows_);
  const std::size_t blocks = std::min(tiles, divide_up(rows, block_rows_ * pool_.size()) * pool_.size());
  for_each(blocks, [&](std::size_t block, Scratch& scratch) {
    const std::size_t first = tiles * block / blocks * tile_rows_;
    const std::size_t end = std::min(rows, tiles * (block + 1) / blocks * tile_rows_);
    work({first, end - first, scratch});
  });
}

void Workspace::for_each(std::size_t tasks, const std::function<void(std::size_t, Scratch&)>& work) {
  pool_.for_each(tasks, [&](std::size_t task, std::size_t worker) {
    if (worker == 0 && before_task_) before_task_();
    work(task, scratch_[worker]);
  });
}

Rows Workspace::allocate(std::size_t count, std::size_t width) {
  if (used_ == buffers_.size()) buffers_.emplace_back();
  return buffers_[used_++].reset(count, width);
}

}  // namespace tessera
