// A uniform shuffle that depends only on the seed and the count. docs/packing.md defines it for all releases.
#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "base/threads.h"

namespace tessera::pack {

// The numbers below `count`, sorted by the outputs of SplitMix64.
Buffer<std::uint64_t> shuffled(std::uint64_t count, std::uint64_t seed, ThreadPool& pool);

// A seed for another choice of the same run, which must not follow the shuffle. Each has its own `purpose`.
std::uint64_t seed_for(std::uint64_t purpose, std::uint64_t seed);

}  // namespace tessera::pack
