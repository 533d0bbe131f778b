// The progress bar, which is one line of text. It appears once work has taken a second.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "base/progress.h"

namespace tessera::app {

void draw_on_stderr(std::string_view line);

class ProgressBar : public Progress {
 public:
  // `draw` replaces the last line, from one thread at a time. An empty one takes the bar away.
  explicit ProgressBar(std::function<void(std::string_view line)> draw) : draw_(std::move(draw)) {}
  ~ProgressBar() override { ProgressBar::finish(); }

  void start(std::uint64_t total, std::string_view unit) override;
  void advance(std::uint64_t amount) override;
  void set_note(std::string_view note) override;
  void finish() override;

 private:
  using Clock = std::chrono::steady_clock;

  std::string line(double seconds, std::size_t columns) const;

  std::function<void(std::string_view)> draw_;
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
