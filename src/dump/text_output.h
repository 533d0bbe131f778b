// An output file with a buffer in front.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/output_file.h"

namespace tessera::dump {

class TextOutput {
 public:
  explicit TextOutput(const std::string& path) : file_(path) {}

  bool is_terminal() const { return file_.is_terminal(); }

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
    file_.write(PaddedText(buffer_));
    buffer_.clear();
  }

  void commit() {
    flush();
    file_.commit();
  }

 private:
  static constexpr std::size_t kFull = std::size_t{128} << 10;

  OutputFile file_;
  Buffer<char> buffer_;
};

}  // namespace tessera::dump
