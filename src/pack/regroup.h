// For a store that is larger than memory, where fetching each document would cost a seek of the disk.
//
// The plan is divided into windows that fit in memory. The store is read once from start to end, in runs, and
// each run sends its slices to their windows in a temporary file. Runs and windows grow with the square root
// of the input, so that what a run writes to a window is a large block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/progress.h"
#include "base/temporary_file.h"
#include "pack/byte_store.h"
#include "pack/plan.h"

namespace tessera::pack {

// The bytes of the plan's slices from `begin` to `end`.
struct Window {
  std::size_t begin;
  std::size_t end;
  std::uint64_t address;
  std::uint64_t bytes;
};

// Changes the plan's addresses to those in `file`.
std::vector<Window> regroup(const ByteStore& store, Slices& plan, std::uint64_t min_run_bytes,
                            TemporaryFile& file, Progress& progress);

}  // namespace tessera::pack
