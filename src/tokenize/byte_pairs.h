// A set of pairs of neighbouring bytes.
#pragma once

#include <bitset>
#include <cstddef>

namespace tessera {

class BytePairs {
 public:
  static std::size_t index(unsigned char first, unsigned char second) { return second << 8 | first; }

  void add(char first, char second) { bits_[index(first, second)] = true; }
  bool has(const char* two_bytes) const { return bits_[index(two_bytes[0], two_bytes[1])]; }

 private:
  std::bitset<1 << 16> bits_;
};

}  // namespace tessera
