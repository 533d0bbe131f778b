#include "base/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/signals.h"

namespace tessera {
namespace {

// We open our own files with O_CLOEXEC, so one that has this flag did not come from the caller.
int duplicate_inherited(int descriptor) {
  if (fcntl(descriptor, F_GETFD) == 0) return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  errno = EBADF;
  return -1;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, std::shared_ptr<HiddenNames> hidden_names)
    : name_(is_standard(path) ? "standard output" : path),
      target_(path),
      hidden_names_(std::move(hidden_names)) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (target_.kind == OutputPath::Kind::descriptor) {
    descriptor_ = duplicate_inherited(target_.descriptor);
  } else if (!is_file() || (exists && S_ISDIR(status.st_mode))) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC | (S_ISREG(status.st_mode) ? O_APPEND : 0));
  } else {
    open_beside_target();
    if (exists && descriptor_ >= 0) fchmod(descriptor_, status.st_mode & 0777);
  }
  if (descriptor_ < 0) fail_errno(name_, "create");
  const bool appends = (fcntl(descriptor_, F_GETFL) & O_APPEND) != 0;
  if (!appends && !is_terminal()) origin_ = lseek(descriptor_, 0, SEEK_CUR);
}

OutputFile::OutputFile(const std::string& path, std::string& memory)
    : name_(is_standard(path) ? "standard output" : path), target_("-"), memory_(&memory) {}

void OutputFile::open_beside_target() {
  hidden_names_->clear_leftovers(target_.path);
  // Naming an O_TMPFILE later goes through /proc.
  if (access("/proc/self/fd", F_OK) == 0) {
    const std::filesystem::path folder = std::filesystem::path(target_.path).parent_path();
    descriptor_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  const DeferSignals until_it_can_be_discarded;
  hidden_path_ = hidden_names_->next(target_.path);
  descriptor_ = open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!hidden_path_.empty()) unlink(hidden_path_.c_str());
}

bool OutputFile::is_terminal() const { return isatty(descriptor_) != 0; }

bool OutputFile::has_reader() const {
  pollfd pipe{descriptor_, POLLOUT, 0};
  return is_file() || poll(&pipe, 1, 0) <= 0 || (pipe.revents & (POLLERR | POLLHUP)) == 0;
}

void OutputFile::write(std::string_view bytes) {
  if (hasher_) hasher_->append(bytes);
  size_ += bytes.size();
  if (memory_ != nullptr) {
    memory_->append(bytes);
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EPIPE) {
      if (outlives_reader_ && outlives_reader_()) return;
      throw ClosedPipe();
    } else if (errno != EINTR) {
      fail_errno(name_, "write");
    }
  }
}

void OutputFile::replace_header(std::string_view header) {
  if (hasher_) hasher_->replace_header(header);
  for (off_t offset = origin_; !header.empty();) {
    const ssize_t count = pwrite(descriptor_, header.data(), header.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno(name_, "write");
    offset += count;
    header.remove_prefix(count);
  }
}

void OutputFile::close() {
  if (descriptor_ < 0) return;
  if (hasher_) hash_ = std::exchange(hasher_, nullptr)->value();
  if (is_file() && hidden_path_.empty()) {
    const DeferSignals until_it_can_be_discarded;
    hidden_path_ = hidden_names_->next(target_.path);
    const std::string source = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, hidden_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_errno(name_, "create");
    }
  }
  // A file that the caller opened without emptying it, as with 3<>file, must not keep a tail of older ids.
  if (target_.kind == OutputPath::Kind::descriptor && target_.descriptor > STDERR_FILENO && seekable() &&
      ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_CUR)) != 0 && errno != EINVAL) {
    fail_errno(name_, "write");
  }
  // Network file systems report a full disk only here.
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_errno(name_, "write");
}

}  // namespace tessera
