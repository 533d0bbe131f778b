// The progress bar on standard error. It appears once work has taken a second.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/progress.h"

namespace tessera::app {

class ProgressBar final : public Progress {
 public:
  ~ProgressBar() override { finish(); }

  void start(std::uint64_t total, std::string_view unit) override;
  void advance(std::uint64_t amount) override;
  void set_note(std::string_view note) override;
  void finish() override;

 private:
  using Clock = std::chrono::steady_clock;

  std::string line(double seconds, std::size_t columns) const;

  std::mutex mutex_;
  std::atomic<std::uint64_t> done_{0};
  std::uint64_t total_ = 0;
  std::string unit_;
  std::string note_;
  Clock::time_point started_;
  Clock::time_point next_draw_ = Clock::time_point::max();
  bool visible_ = false;
};

}  // namespace tessera::app
