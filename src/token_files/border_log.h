// Notes where the documents of a flat token file lie while it is written, for its manifest.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "corpus/token_batch.h"
#include "token_files/manifest.h"

namespace tessera {

class BorderLog {
 public:
  // Lengths take a few bytes for each document. `room` is how many are left, for all files of the output.
  void add(std::span<const Fragment> fragments, std::uint64_t& room);

  // What the documents leave of a row is padding.
  void add_row(std::uint64_t tokens, std::span<const std::uint32_t> lengths, std::uint64_t& room);

  void finish(Manifest::File& file);

 private:
  // A reader that jumps into a file reads at most about this many tokens to find its place.
  static constexpr std::uint64_t kLandmarkStep = 1 << 24;

  void end_document(std::uint64_t& room);
  void note_length(std::int64_t length, std::uint64_t& room);

  std::uint64_t begin_ = 0;  // of the open document
  std::uint64_t end_ = 0;
  std::uint64_t documents_ = 0;
  Landmark last_{};
  Buffer<char> lengths_;
  std::vector<Landmark> landmarks_;
};

}  // namespace tessera
