#include "model/pager.h"

#include <algorithm>
#include <utility>

#include "base/input_file.h"

namespace tessera {
namespace {

// Of the bytes that the matrix's extents would have if they lay end to end.
void prefetch_part(const WeightMatrix& matrix, std::size_t first, std::size_t count) {
  for (const Extent& extent : matrix.extents()) {
    const std::size_t skipped = std::min(first, extent.bytes.size());
    const std::string_view part = extent.bytes.substr(skipped, count);
    if (extent.file != nullptr) extent.file->prefetch(part);
    first -= skipped;
    count -= part.size();
  }
}

}  // namespace

void prefetch(const WeightMatrix& matrix) { prefetch_part(matrix, 0, SIZE_MAX); }

Pager::~Pager() {
  const std::lock_guard lock(mutex_);
  end_ = 0;  // reader_ waits for the thread, before the other members go
}

void Pager::add(WeightMatrix matrix) {
  starts_.push_back(starts_.back() + matrix.bytes());
  matrices_.push_back(std::move(matrix));
}

void Pager::turn_to(std::size_t place) {
  if (!is_on()) return;
  const bool goes_back = place < place_;
  for (std::size_t i = place_; i < (goes_back ? size() : place); ++i) matrices_[i].release();
  place_ = place;

  const std::lock_guard lock(mutex_);
  next_ = std::max(goes_back ? 0 : next_, starts_[place]);
  end_ = std::min(starts_[place] + window_, starts_.back());
  if (reading_ || next_ >= end_) return;
  // If no thread can be started, page faults do the reading.
  reader_ = std::async(std::launch::async | std::launch::deferred, &Pager::read_ahead, this);
  reading_ = true;
}

void Pager::wait() {
  if (reader_.valid()) reader_.get();
}

// The system makes us wait when the disk's queue is full, hence the thread. It goes in short steps, so that
// it never reads what the pass has left behind.
void Pager::read_ahead() {
  constexpr std::uint64_t kStep = 4 << 20;
  std::unique_lock lock(mutex_);
  while (next_ < end_) {
    const auto index =
        static_cast<std::size_t>(std::ranges::upper_bound(starts_, next_) - starts_.begin() - 1);
    const std::uint64_t first = next_ - starts_[index];
    const std::uint64_t count = std::min({kStep, end_ - next_, starts_[index + 1] - next_});
    next_ += count;
    lock.unlock();
    prefetch_part(matrices_[index], first, count);
    lock.lock();
  }
  reading_ = false;
}

}  // namespace tessera
