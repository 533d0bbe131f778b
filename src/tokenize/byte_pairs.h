// A set of pairs of neighbouring bytes.
#pragma once

#include <array>
#include <cstddef>

namespace tessera {

class BytePairs {
 public:
  static std::size_t index(unsigned char first, unsigned char second) { return second << 8 | first; }

  void add(char first, char second) { members_[index(first, second)] = true; }
  bool has(const char* two_bytes) const { return members_[index(two_bytes[0], two_bytes[1])]; }

 private:
  // A byte for each: the few rows that a text uses stay in L1, and a look-up is one load.
  std::array<bool, 1 << 16> members_{};
};

}  // namespace tessera
