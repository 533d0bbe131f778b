// Searches a text for any of a set of pairs of bytes, at vector speed. It pays where they are rare.
// Its scalar reference is BytePairs::find().
#pragma once

#include <array>
#include <cstdint>

#include "base/cpu.h"
#include "tokenize/byte_pairs.h"

namespace tessera {

class PairFinder {
 public:
  explicit PairFinder(const BytePairs& pairs, CpuLevel level = cpu_level());

  std::size_t find(PaddedText text, std::size_t at) const { return kernel_(tables_, text, at); }

  // The pairs are sorted into eight groups. For each of a pair's four nibbles, a table gives the groups in
  // which that value occurs. A place whose four nibbles have a group in common is then looked up in `pairs`.
  struct Tables {
    alignas(16) std::array<std::array<std::uint8_t, 16>, 4> groups{};
    BytePairs pairs;
  };

 private:
  Tables tables_;
  std::size_t (*kernel_)(const Tables&, PaddedText, std::size_t);
};

}  // namespace tessera
