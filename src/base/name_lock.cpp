#include "base/name_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/hash.h"
#include "base/output_path.h"

namespace tessera {
namespace {

// The last holder removes the file, perhaps after we opened it.
bool is_file_at(int descriptor, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

std::string NameLocks::lock_of(const std::string& path) {
  const std::filesystem::path full(path);
  const std::string stem = without_file_number(full.stem());
  return full.parent_path() / fmt::format(".tessera-{:016x}.lock", stable_hash(stem));
}

bool NameLocks::try_to_take(const std::set<std::string>& locks) {
  for (const std::string& path : locks) {
    // A folder can have two paths, as through a bind mount, and we must not wait for ourselves.
    if (std::ranges::any_of(held_, [&](const auto& held) { return is_file_at(held.second, path); })) continue;
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_errno(path, "create this lock file");
    // Any other error means that the file system has no locks, as Lustre may be mounted. Writing must work
    // there.
    const bool is_taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (is_taken || !is_file_at(descriptor, path)) {
      close(descriptor);
      return false;
    }
    held_.emplace_back(path, descriptor);
  }
  return true;
}

NameLocks::~NameLocks() {
  for (const auto& [path, descriptor] : held_) {
    unlink(path.c_str());
    close(descriptor);
  }
}

}  // namespace tessera
