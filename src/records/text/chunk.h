// The text that one worker handles at a time: a part of a large file, or several small files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/input_file.h"

namespace tessera {

// One file's share of a chunk.
struct Section {
  std::uint32_t file = 0;
  std::size_t begin = 0;  // in Chunk::bytes
  std::size_t end = 0;
  std::uint64_t offset = 0;  // of `begin`, in the unpacked file
  bool starts_file = true;
  bool ends_file = true;

  // Set by ChunkJoiner.
  bool starts_document = true;
  std::string_view delimiter;
};

struct Chunk {
  Buffer<char> bytes;
  std::vector<Section> sections;

  // What ChunkReader::load() has yet to read: a range of this file, or each section's whole file.
  std::shared_ptr<InputFile> large_file;
  bool has_small_files = false;

  // What kept the file after the last section from being read. Errors in the sections come first.
  std::exception_ptr failure;

  PaddedText text_of(const Section& section) const {
    return PaddedText(bytes).substr(section.begin, section.end - section.begin);
  }
};

}  // namespace tessera
