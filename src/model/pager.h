// Takes a model that is larger than memory through it. Its matrices are listed in the order in which a pass
// uses them. A thread has the system read a window of them ahead of the pass, and those behind it are
// unmapped, which makes them the first pages to be dropped. All of it is advice: any weight can be read at
// any time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <mutex>
#include <vector>

#include "tensor/weight_matrix.h"

namespace tessera {

class Pager {
 public:
  Pager() = default;
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;
  ~Pager();

  void add(WeightMatrix matrix);
  std::size_t size() const { return matrices_.size(); }

  // Of the matrices from `first` up to `end`.
  std::uint64_t bytes(std::size_t first, std::size_t end) const { return starts_[end] - starts_[first]; }

  // In bytes. It starts as 0, with which the pager does nothing.
  void set_window(std::uint64_t window) { window_ = window; }
  bool is_on() const { return window_ != 0; }

  // Whether those matrices may be in use at once, and leave most of the window for reading ahead.
  bool has_room(std::size_t first, std::size_t end) const {
    return !is_on() || bytes(first, end) <= window_ / 4;
  }

  // The pass needs the matrices from `place` on, and no earlier ones.
  void turn_to(std::size_t place);

  // Returns once the window has been asked for, and the thread has ended.
  void wait();

 private:
  void read_ahead();

  std::vector<WeightMatrix> matrices_;
  std::vector<std::uint64_t> starts_ = {0};  // as if the matrices lay end to end
  std::uint64_t window_ = 0;
  std::size_t place_ = 0;

  std::mutex mutex_;
  std::uint64_t next_ = 0;  // what the thread has yet to ask for, counted as in starts_
  std::uint64_t end_ = 0;
  bool reading_ = false;
  std::future<void> reader_;
};

// Has the system read a matrix, or some rows of a table, without waiting for the disk.
void prefetch(const WeightMatrix& matrix);

}  // namespace tessera
