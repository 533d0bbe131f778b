#include "base/output_file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/error.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// Every hidden name ever made. The list only grows, so a signal handler can walk it without a lock.
struct HiddenName {
  std::string path;
  HiddenName* next;
};
std::atomic<HiddenName*> hidden_names{nullptr};

std::string make_hidden_name(const fs::path& path) {
  std::uint64_t salt = getpid();
  if (getrandom(&salt, sizeof salt, 0) < 0) fail_errno(path.native(), "name a temporary file");
  std::string name = path.parent_path() / fmt::format(".tessera-{:016x}.tmp", salt);
  discard_on_signal(name);
  return name;
}

// These may lead to a regular file, as a job's log, which must be written where the shell left it.
std::optional<int> standard_descriptor(const std::string& path) {
  if (is_standard(path) || path == "/dev/stdout" || path == "/dev/fd/1") return STDOUT_FILENO;
  if (path == "/dev/stderr" || path == "/dev/fd/2") return STDERR_FILENO;
  return std::nullopt;
}

std::string descriptor_path(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A symbolic link is written through, as the shell's > does, even where its target does not exist yet.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code not_a_link;
  for (int i = 0; i < kMaxLinks; ++i) {
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

bool names_a_file(const std::string& path) {
  std::error_code absent;
  return !standard_descriptor(path) && !path.ends_with('/') && !fs::is_other(path, absent);
}

OutputFile::OutputFile(const std::string& path) : name_(is_standard(path) ? "standard output" : path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (const std::optional<int> inherited = standard_descriptor(path)) {
    descriptor_ = dup(*inherited);
  } else if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    open_beside(path);
    if (exists) fchmod(descriptor_, status.st_mode & 0777);
  }
  if (descriptor_ < 0) fail_errno(name_, "create");
  const bool appends = (fcntl(descriptor_, F_GETFL) & O_APPEND) != 0;
  if (!appends && !is_terminal()) origin_ = lseek(descriptor_, 0, SEEK_CUR);
}

void OutputFile::open_beside(const std::string& path) {
  const fs::path target = follow_links(path);
  final_path_ = target;
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  // Naming an O_TMPFILE later goes through /proc.
  if (access("/proc/self/fd", F_OK) == 0) {
    descriptor_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  hidden_path_ = make_hidden_name(target);
  descriptor_ = open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!hidden_path_.empty()) unlink(hidden_path_.c_str());
}

bool OutputFile::is_terminal() const { return isatty(descriptor_) != 0; }

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno(name_, "write");
    bytes.remove_prefix(count);
  }
}

void OutputFile::write_at(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(origin_ + offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno(name_, "write");
    offset += count;
    bytes.remove_prefix(count);
  }
}

void OutputFile::close() {
  if (descriptor_ < 0) return;
  if (!final_path_.empty() && hidden_path_.empty()) {
    hidden_path_ = make_hidden_name(final_path_);
    const std::string source = descriptor_path(descriptor_);
    if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, hidden_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_errno(name_, "create");
    }
  }
  // Network file systems report a full disk only here.
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_errno(name_, "write");
}

void OutputFile::commit() {
  close();
  if (hidden_path_.empty()) return;
  if (rename(hidden_path_.c_str(), final_path_.c_str()) != 0) fail_errno(name_, "create");
  hidden_path_.clear();
}

void discard_on_signal(const std::string& path) {
  auto* name = new HiddenName{path, hidden_names};
  while (!hidden_names.compare_exchange_weak(name->next, name)) continue;
}

void discard_unfinished_outputs() noexcept {
  for (const HiddenName* name = hidden_names; name != nullptr; name = name->next) unlink(name->path.c_str());
}

}  // namespace tessera
