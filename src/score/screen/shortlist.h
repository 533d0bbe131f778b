// Keeps the entries of highest priority. The order in which they are offered does not change which are kept.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

namespace tessera {

class Shortlist {
 public:
  struct Entry {
    float priority;
    std::uint32_t id;
    float logit;
    float log_weight = 0;  // the priority without its noise
  };

  // Nothing below `threshold` is kept, so with NaN nothing is.
  void reset(std::size_t size, float threshold) {
    size_ = size;
    threshold_.store(threshold, std::memory_order_relaxed);
    entries_.clear();
    entries_.reserve(2 * size);
  }

  // What lies below this is not worth offering. It only rises, so an old value does no harm, and threads may
  // read it while another offers.
  float threshold() const { return threshold_.load(std::memory_order_relaxed); }

  void raise_threshold(float least) {
    if (least > threshold()) threshold_.store(least, std::memory_order_relaxed);
  }

  void offer(const Entry& entry) {
    if (!(entry.priority >= threshold())) return;
    entries_.push_back(entry);
    if (entries_.size() == 2 * size_) trim();
  }

  // The entries, highest first. No other has a priority above threshold().
  std::span<const Entry> finish() {
    if (entries_.size() >= size_) trim();
    std::sort(entries_.begin(), entries_.end(), ComesBefore());
    return entries_;
  }

 private:
  struct ComesBefore {
    bool operator()(const Entry& a, const Entry& b) const {
      return a.priority > b.priority || (a.priority == b.priority && a.id < b.id);
    }
  };

  // Trimming now and then is cheaper than keeping a heap.
  void trim() {
    const auto last = entries_.begin() + static_cast<std::ptrdiff_t>(size_ - 1);
    std::nth_element(entries_.begin(), last, entries_.end(), ComesBefore());
    raise_threshold(last->priority);
    entries_.resize(size_);
  }

  std::atomic<float> threshold_ = 0;
  std::size_t size_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace tessera
