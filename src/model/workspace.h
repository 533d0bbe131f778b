// The threads and the memory that layers work with.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/threads.h"
#include "linalg/matmul.h"
#include "model/rows.h"

namespace tessera {

// One thread's scratch space.
struct Scratch {
  Matmul matmul;
  Buffer<float> kernel;
  RowBuffer normed;
  RowBuffer wide;
  RowBuffer branch;
  RowBuffer gathered;
  RowBuffer low_rank;
};

// Some rows, which stay in one core's cache from matmul to matmul.
struct Block {
  std::size_t first;
  std::size_t count;
  Scratch& scratch;

  Rows of(Rows all) const { return all.range(first, count); }
};

class Workspace {
 public:
  // The calling thread calls `before_task`, which may throw to stop the work.
  Workspace(ThreadPool& pool, const MatmulBackend& backend, std::function<void()> before_task = {})
      : pool_(pool),
        before_task_(std::move(before_task)),
        tile_rows_(backend.traits().row_tile),
        block_rows_(backend.long_row_block()),
        scratch_(pool.size()) {}

  // Each thread gets equally many blocks, of about equal size. Only the last ends inside a matmul tile.
  void for_each_block(std::size_t rows, const std::function<void(const Block&)>& work);
  void for_each(std::size_t tasks, const std::function<void(std::size_t, Scratch&)>& work);

  // How many rows each task of a group should have, for all threads to be busy with `all` rows. They are
  // whole tiles, and about equally many.
  std::size_t task_rows(std::size_t group, std::size_t all) const {
    const std::size_t most = std::min(block_rows_, std::max<std::size_t>(divide_up(all, pool_.size()), 48));
    return round_up(divide_up(group, divide_up(group, round_up(most, tile_rows_))), tile_rows_);
  }

  // Uninitialized rows for all threads, which last until recycle().
  Rows allocate(std::size_t count, std::size_t width);
  void recycle() { used_ = 0; }

 private:
  ThreadPool& pool_;
  std::function<void()> before_task_;
  std::size_t tile_rows_;
  std::size_t block_rows_;
  std::vector<Scratch> scratch_;
  std::deque<RowBuffer> buffers_;
  std::size_t used_ = 0;
};

}  // namespace tessera
