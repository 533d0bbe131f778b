#include "progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "views/display.h"

namespace tessera::app {
namespace {

using namespace std::chrono_literals;

// As in "1.25 GB" or "12.5k tokens".
std::string amount_text(double amount, std::string_view unit) {
  constexpr std::string_view kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  std::size_t scale = 0;
  for (; amount >= 999.5 && scale + 1 < std::size(kPrefixes); ++scale) amount /= 1000;
  return unit == "B" ? fmt::format("{:.3g} {}B", amount, kPrefixes[scale])
                     : fmt::format("{:.3g}{} {}", amount, kPrefixes[scale], unit);
}

std::string time_text(double seconds) {
  const auto whole = std::llround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void draw_on_stderr(std::string_view line) { std::fputs(fmt::format("\r{}\033[K", line).c_str(), stderr); }

void ProgressBar::start(std::uint64_t total, std::string_view unit) {
  const std::lock_guard lock(mutex_);
  done_ = 0;
  total_ = total;
  unit_ = unit;
  started_ = Clock::now();
  next_draw_ = started_ + 1s;
}

void ProgressBar::advance(std::uint64_t amount) {
  done_ += amount;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const Clock::time_point now = Clock::now();
  if (!lock || now < next_draw_ || done_ == 0) return;
  next_draw_ = now + 100ms;
  visible_ = true;
  const double seconds = std::chrono::duration<double>(now - started_).count();
  draw_(line(seconds, views::terminal_columns(STDERR_FILENO) - 1));
}

void ProgressBar::set_note(std::string_view note) {
  const std::lock_guard lock(mutex_);
  note_ = note;
}

void ProgressBar::finish() {
  const std::lock_guard lock(mutex_);
  if (visible_) draw_("");
  visible_ = false;
  next_draw_ = Clock::time_point::max();
}

std::string ProgressBar::line(double seconds, std::size_t columns) const {
  const auto done = static_cast<double>(done_);
  const double share = total_ == 0 ? 0 : std::min(1.0, done / static_cast<double>(total_));
  std::string text = fmt::format("{}  {}/s", amount_text(done, unit_), amount_text(done / seconds, unit_));
  if (total_ != 0)
    text = fmt::format("{:3.0f}%  {}  {} left", 100 * share, text, time_text(seconds / share - seconds));
  if (!note_.empty()) text += "  " + note_;

  constexpr std::size_t kCells = 20;
  if (total_ == 0 || text.size() + kCells + 1 > columns) return text.substr(0, columns);
  std::string bar;
  for (std::size_t cell = 0; cell < kCells; ++cell)
    bar += static_cast<double>(cell) + 0.5 < share * kCells ? "█" : "░";
  return bar + " " + text;
}

}  // namespace tessera::app
