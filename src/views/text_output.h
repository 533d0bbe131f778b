// An output file with a buffer in front.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/block_writer.h"
#include "base/buffer.h"
#include "base/output_file.h"
#include "base/write_behind.h"

namespace tessera::views {

class TextOutput {
 public:
  // Rows are twenty times the size of their text, and the kernel takes as long to store them as we take to
  // render them. With `write_behind` it does so on a second thread.
  explicit TextOutput(OutputFile& file, bool write_behind = false)
      : writer_(std::make_unique<BlockWriter>(file)),
        is_terminal_(file.is_terminal()),
        write_behind_(write_behind) {}

  // Without a file, all the text stays in buffer().
  TextOutput() = default;

  bool is_terminal() const { return is_terminal_; }

  // For rendering in place. Follow with flush_if_full().
  Buffer<char>& buffer() { return buffer_; }

  void write(std::string_view text) {
    buffer_.append(text);
    flush_if_full();
  }

  void flush_if_full() {
    if (buffer_.size() >= kFull) flush();
  }

  void flush() {
    if (!writer_) return;
    const bool is_worth_a_thread = write_behind_ && buffer_.size() >= kFull / 4;
    writing_.wait();
    std::swap(buffer_, leaving_);
    buffer_.clear();
    writing_.start(is_worth_a_thread, [this] { writer_->write(PaddedText(leaving_)); });
  }

  // Must be called last.
  void finish() {
    flush();
    writing_.wait();
    if (writer_) writer_->flush();
  }

 private:
  static constexpr std::size_t kFull = std::size_t{768} << 10;

  std::unique_ptr<BlockWriter> writer_;
  bool is_terminal_ = false;
  bool write_behind_ = false;
  Buffer<char> buffer_;
  Buffer<char> leaving_;
  WriteBehind writing_;
};

}  // namespace tessera::views
