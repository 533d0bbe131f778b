// Reading files: as a stream, by position, or mapped whole. The path "-" is standard input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace tessera {

// What messages call the path.
std::string input_name(std::string_view path);

class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }

  // Known for regular files that are read from their start; these alone can be mapped or read by position.
  std::optional<std::uint64_t> size() const { return size_; }

  // Waits for at least one byte. Returns 0 at the end.
  std::size_t read_some(std::span<char> into);

  // Fills `into`, short only at the end.
  std::size_t read(std::span<char> into);

  // Fills `into` or fails. Any number of threads may call it.
  void read_at(std::uint64_t offset, std::span<char> into) const;

 private:
  std::string name_;
  int descriptor_;
  std::optional<std::uint64_t> size_;
};

// For files that are parsed whole: tokenizers, labels and configs. A larger one is most likely the corpus.
constexpr std::uint64_t kMaxSettingsBytes = std::uint64_t{256} << 20;

// A whole file in memory, followed by kPadding readable bytes. What cannot be mapped (a pipe) is read.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path, std::uint64_t max_bytes = UINT64_MAX);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::string& name() const { return name_; }
  PaddedText bytes() const { return bytes_; }

  // Drops the whole pages inside `part` from this process's memory. They stay readable.
  void release(std::string_view part) const;

  // Has the system read `part` into its cache. This waits only while the disk's queue is full.
  void prefetch(std::string_view part) const;

 private:
  std::string name_;
  PaddedText bytes_;
  std::size_t mapped_size_ = 0;
  Buffer<char> copy_;
};

}  // namespace tessera
