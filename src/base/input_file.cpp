#include "base/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tessera {

std::string input_name(std::string_view path) { return std::string(path == "-" ? "standard input" : path); }

InputFile::InputFile(const std::string& path)
    : name_(input_name(path)),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_errno(name_, "open");
  struct stat status {};
  // Files under /proc claim to be empty, so a size of zero is not believed.
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
      (path != "-" || lseek(descriptor_, 0, SEEK_CUR) == 0)) {
    size_ = status.st_size;
  }
}

InputFile::~InputFile() { close(descriptor_); }

std::size_t InputFile::read_some(std::span<char> into) {
  while (true) {
    const ssize_t count = ::read(descriptor_, into.data(), into.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail_errno(name_, "read");
  }
}

std::size_t InputFile::read(std::span<char> into) {
  std::size_t filled = 0;
  while (filled < into.size()) {
    const std::size_t count = read_some(into.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

void InputFile::read_at(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno(name_, "read");
    if (count == 0) fail("{}: byte {}: the file shrank while it was read; run again", name_, offset);
    offset += count;
    into = into.subspan(count);
  }
}

MappedFile::MappedFile(const std::string& path, std::uint64_t max_bytes) {
  InputFile file(path);
  name_ = file.name();
  const auto check_size = [&](std::uint64_t size) {
    if (size > max_bytes)
      fail("{}: over the limit of {} MiB for such a file; check the path", name_, max_bytes >> 20);
  };
  check_size(file.size().value_or(0));
  if (!file.size()) {
    constexpr std::size_t kStep = 1 << 16;
    while (const std::size_t count = file.read_some({copy_.room(kStep), kStep})) {
      copy_.resize(copy_.size() + count);
      check_size(copy_.size());
    }
    bytes_ = copy_;
    return;
  }
  // Linux chooses the address for the file, so that it can map huge pages of its cache. Where the padding
  // reaches past the file's last page, an anonymous one gives it.
  const std::size_t size = *file.size();
  void* start = mmap(nullptr, size + kPadding, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) fail_errno(name_, "map");
  const std::size_t paged = round_up(size, sysconf(_SC_PAGESIZE));
  if (paged < size + kPadding && mmap(static_cast<char*>(start) + paged, kPadding, PROT_READ,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    munmap(start, size + kPadding);
    fail_errno(name_, "map");
  }
  mapped_size_ = size + kPadding;
  bytes_ = PaddedText::assume({static_cast<const char*>(start), size});
}

MappedFile::~MappedFile() {
  if (mapped_size_ != 0) munmap(const_cast<char*>(bytes_.data()), mapped_size_);
}

void MappedFile::release(std::string_view part) const {
  if (mapped_size_ == 0) return;
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<std::uintptr_t>(part.data());
  const std::uintptr_t first = (address + page - 1) / page * page;
  const std::uintptr_t last = (address + part.size()) / page * page;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
}

void MappedFile::prefetch(std::string_view part) const {
  if (mapped_size_ == 0 || part.empty()) return;
  constexpr std::size_t kStep = 128 << 10;  // Linux cuts a request off at the disk's read-ahead size
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % sysconf(_SC_PAGESIZE);
  const std::size_t size = lead + part.size();
  for (std::size_t done = 0; done < size; done += kStep)
    madvise(const_cast<char*>(part.data()) - lead + done, std::min(kStep, size - done), MADV_WILLNEED);
}

}  // namespace tessera
