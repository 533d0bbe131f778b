// A set of pairs of neighbouring bytes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/buffer.h"

namespace tessera {

class BytePairs {
 public:
  static std::size_t index(unsigned char first, unsigned char second) { return second << 8 | first; }

  static BytePairs all() {
    BytePairs pairs;
    pairs.members_.fill(true);
    return pairs;
  }

  void add(char first, char second) { members_[index(first, second)] = true; }
  void add_with_any_second(char first) { set_all(index(first, 0), index(0, 1), true); }
  void add_with_any_first(char second) { set_all(index(0, second), index(1, 0), true); }
  void remove_with_any_first(char second) { set_all(index(0, second), index(1, 0), false); }

  bool has(const char* two_bytes) const { return members_[index(two_bytes[0], two_bytes[1])]; }

  // Each as first << 8 | second, in order.
  std::vector<unsigned> list() const {
    const std::string_view flags(reinterpret_cast<const char*>(members_.data()), members_.size());
    std::vector<unsigned> pairs;
    for (std::size_t at = flags.find('\1'); at != flags.npos; at = flags.find('\1', at + 1))
      pairs.push_back((at & 255) << 8 | at >> 8);
    std::ranges::sort(pairs);
    return pairs;
  }

  // The first position from `at` on where one of the pairs starts, or else a position past the text. The last
  // byte is paired with the padding.
  std::size_t find(PaddedText text, std::size_t at) const {
    for (; at < text.size(); at += 8) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < 8; ++i) {
        if (has(text.data() + at + i)) return at + i;
      }
    }
    return at;
  }

 private:
  void set_all(std::size_t first, std::size_t step, bool value) {
    for (std::size_t i = 0; i < 256; ++i) members_[first + i * step] = value;
  }

  // A byte for each: the few rows that a text uses stay in L1, and a look-up is one load.
  std::array<bool, 1 << 16> members_{};
};

}  // namespace tessera
