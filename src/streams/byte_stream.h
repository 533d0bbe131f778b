// Bytes that come one after another: from a file, from memory, or out of another stream.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/buffer.h"
#include "base/input_file.h"
#include "base/progress.h"

namespace tessera {

using Deadline = std::chrono::steady_clock::time_point;

// How long a reader that has something to hand over waits for a pipe to give more.
inline Deadline patience_deadline() {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
}

class ByteStream {
 public:
  explicit ByteStream(std::string name) : name_(std::move(name)) {}
  virtual ~ByteStream() = default;

  const std::string& name() const { return name_; }

  // What has been read ahead. It is valid until the next call of fill() or peek().
  std::string_view buffered() const { return {buffer_.data() + used_, buffer_.size() - used_}; }
  void skip(std::size_t count) { used_ += count; }

  // Reads further ahead, by one to `most` bytes. Returns false at the end.
  bool fill(std::size_t most = 64 << 10);

  // buffered(), with at least `count` bytes unless the stream ends first.
  std::string_view peek(std::size_t count);

  // Waits for no more bytes than it takes to tell.
  bool starts_with(std::string_view prefix);

  // Waits for at least one byte. Returns 0 at the end.
  std::size_t read_some(std::span<char> into);

  // Passes over `count` bytes, without reading them where it can. Returns how many there were.
  std::uint64_t discard(std::uint64_t count);

  // Whether reading on would mean waiting for a pipe beyond the deadline.
  virtual bool stalls(Deadline /*deadline*/) { return false; }

 protected:
  // As read_some(), past the buffer.
  virtual std::size_t produce(std::span<char> into) = 0;

  // Passes over as many of `count` bytes as need not be produced, and returns how many that were.
  virtual std::uint64_t seek_ahead(std::uint64_t /*count*/) { return 0; }

 private:
  std::string name_;
  Buffer<char> buffer_;
  std::size_t used_ = 0;
  bool ended_ = false;
};

// Who follows the reading of files. Either may be absent.
struct ReadWatchers {
  Progress* progress = nullptr;
  const std::atomic<bool>* cancelled = nullptr;  // once set, a wait for a pipe ends in an exception
};

class FileStream : public ByteStream {
 public:
  // The range applies to files whose size is known.
  FileStream(std::shared_ptr<InputFile> file, const ReadWatchers& watchers, std::uint64_t begin = 0,
             std::optional<std::uint64_t> end = std::nullopt);

  bool stalls(Deadline deadline) override;
  bool is_regular_file() const { return end_.has_value(); }

 private:
  std::size_t produce(std::span<char> into) override;
  std::uint64_t seek_ahead(std::uint64_t count) override;

  std::shared_ptr<InputFile> file_;
  ReadWatchers watchers_;
  std::uint64_t position_;
  std::optional<std::uint64_t> end_;
  bool is_pipe_ = false;
};

class MemoryStream : public ByteStream {
 public:
  MemoryStream(std::string name, std::string_view bytes) : ByteStream(std::move(name)), rest_(bytes) {}

 private:
  std::size_t produce(std::span<char> into) override;

  std::string_view rest_;
};

// A stream that is made out of another.
class FilterStream : public ByteStream {
 public:
  explicit FilterStream(std::unique_ptr<ByteStream> source)
      : ByteStream(source->name()), source_(std::move(source)) {}

  bool stalls(Deadline deadline) override { return source_->buffered().empty() && source_->stalls(deadline); }

 protected:
  std::unique_ptr<ByteStream> source_;
};

}  // namespace tessera
