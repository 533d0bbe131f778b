// A stream that keeps what Parquet writes to it, until that is taken.
#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include <cstdint>
#include <string>
#include <utility>

namespace tessera::tables {

// Collects the file's next bytes, so that no error of writing has to pass through Arrow.
class Collector final : public arrow::io::OutputStream {
 public:
  std::string take() {
    taken_ += std::ssize(bytes_);
    std::string taken = std::exchange(bytes_, {});
    bytes_.reserve(taken.size() + taken.size() / 8);  // row groups are of about one size
    return taken;
  }

  using OutputStream::Write;
  arrow::Status Write(const void* data, std::int64_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
    return arrow::Status::OK();
  }
  arrow::Result<std::int64_t> Tell() const override { return taken_ + std::ssize(bytes_); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::string bytes_;
  std::int64_t taken_ = 0;
};

}  // namespace tessera::tables
