#include "streams/spool.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/error.h"

namespace tessera {
namespace {

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

[[noreturn]] void fail_temporary(std::string_view action) {
  fail_errno(temporary_folder() + " ($TMPDIR)", action);
}

}  // namespace

Spool::~Spool() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Spool::spill() {
  if (descriptor_ < 0) {
    std::string path = temporary_folder() + "/.tessera-XXXXXX";
    descriptor_ = mkstemp(path.data());
    if (descriptor_ < 0) fail_temporary("create a temporary file");
    unlink(path.c_str());
  }
  const std::size_t size = memory_.size() / kBlock * kBlock;
  for (std::size_t done = 0; done < size;) {
    const ssize_t count =
        pwrite(descriptor_, memory_.data() + done, size - done, static_cast<off_t>(spilled_ + done));
    if (count < 0) fail_temporary("write a temporary file");
    done += count;
  }
  spilled_ += size;
  memory_.set_end(std::copy(memory_.begin() + size, memory_.end(), memory_.begin()));
}

void Spool::replay(const std::function<void(std::string_view)>& take) const {
  Buffer<char> block;
  for (std::uint64_t offset = 0; offset < spilled_; offset += kBlock) {
    block.resize(kBlock);
    if (pread(descriptor_, block.data(), kBlock, static_cast<off_t>(offset)) != kBlock) {
      fail_temporary("read a temporary file");
    }
    take(PaddedText(block));
  }
  take(PaddedText(memory_));
}

void Spool::clear() {
  memory_.clear();
  spilled_ = 0;
}

}  // namespace tessera
