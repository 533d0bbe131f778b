// One of several contiguous parts of a job.
#pragma once

#include <cstdint>

namespace tessera {

struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;

  // This part of `total` things is [begin, end). The parts tile the whole and differ in size by at most one.
  std::uint64_t begin(std::uint64_t total) const { return border(index, total); }
  std::uint64_t end(std::uint64_t total) const { return border(index + 1, total); }

 private:
  std::uint64_t border(std::uint64_t part, std::uint64_t total) const {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(total) * part / count);
  }
};

}  // namespace tessera
