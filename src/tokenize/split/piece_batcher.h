// For splitters that find one piece at a time.
#pragma once

#include <array>
#include <cstdint>

#include "tokenize/split/splitter.h"

namespace tessera {

class PieceBatcher {
 public:
  explicit PieceBatcher(PieceSink& sink) : sink_(sink) { bounds_[0] = 0; }

  // Pieces come in order. An empty one is passed over.
  void add(std::size_t start, std::size_t end) {
    if (start == end) return;
    if (count_ == kBatchPieces || bounds_[count_] != start) flush();
    bounds_[count_] = start;
    bounds_[++count_] = end;
  }

  void flush() {
    if (count_ != 0) sink_.take({bounds_.data(), count_ + 1});
    count_ = 0;
  }

 private:
  PieceSink& sink_;
  std::array<std::uint32_t, kBatchPieces + 1> bounds_;
  std::size_t count_ = 0;
};

}  // namespace tessera
