#include "pack/regroup.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "pack/groups.h"

namespace tessera::pack {
namespace {

std::vector<Window> divide_into_windows(const Slices& plan, std::uint64_t window_bytes) {
  std::vector<Window> windows;
  Window window{};
  for (const Slice& slice : plan) {
    window.bytes += slice.bytes();
    if (++window.end != plan.size() && (window.bytes < window_bytes || !slice.may_end_batch)) continue;
    windows.push_back(window);
    window = {window.end, window.end, window.address + window.bytes, 0};
  }
  return windows;
}

// Reads as much of the store as these slices reach. Returns the address of the first byte.
std::uint64_t read_run(const ByteStore& store, const Slices& plan, std::span<const std::size_t> slices,
                       Buffer<char>& run) {
  std::uint64_t begin = store.size();
  std::uint64_t end = 0;
  for (const std::size_t index : slices) {
    begin = std::min(begin, plan[index].address);
    end = std::max(end, plan[index].address + plan[index].bytes());
  }
  run.resize(end - std::min(begin, end));
  store.read(begin, run);
  return begin;
}

}  // namespace

std::vector<Window> regroup(const ByteStore& store, Slices& plan, std::uint64_t min_run_bytes,
                            TemporaryFile& file, Progress& progress) {
  constexpr double kBlocksInLeastRun = 64;
  const double block = static_cast<double>(min_run_bytes) / kBlocksInLeastRun;
  const std::uint64_t run_bytes = std::max(
      min_run_bytes, static_cast<std::uint64_t>(std::sqrt(static_cast<double>(store.size()) * block)));
  std::vector<Window> windows = divide_into_windows(plan, run_bytes);
  std::vector<std::uint64_t> filled(windows.size());
  Groups<std::size_t> runs;
  runs.assign(
      plan.size(), store.size() / run_bytes + 1, [&](std::size_t i) { return plan[i].address / run_bytes; },
      [](std::size_t i) { return i; });

  progress.start(store.size(), "B");
  Buffer<char> run;
  Buffer<char> block_bytes;
  for (std::size_t number = 0; number < runs.size(); ++number) {
    const std::span<const std::size_t> slices = runs[number];
    const std::uint64_t run_address = read_run(store, plan, slices, run);
    auto next = slices.begin();
    for (std::size_t i = 0; next != slices.end(); ++i) {
      const std::uint64_t address = windows[i].address + filled[i];
      block_bytes.clear();
      for (; next != slices.end() && *next < windows[i].end; ++next) {
        Slice& slice = plan[*next];
        const char* const bytes = run.data() + (slice.address - run_address);
        slice.address = address + block_bytes.size();
        block_bytes.append({bytes, slice.bytes()});
      }
      if (!block_bytes.empty()) file.write_at(address, PaddedText(block_bytes));
      filled[i] += block_bytes.size();
    }
    progress.advance(std::min(run_bytes, store.size() - number * run_bytes));
  }
  progress.finish();
  return windows;
}

}  // namespace tessera::pack
