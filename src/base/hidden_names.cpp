#include "base/hidden_names.h"

#include <sys/random.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/hash.h"
#include "base/signals.h"

namespace tessera {
namespace {

constexpr const char* kRunLockEnding = ".run";

void remove_files_of(const std::filesystem::path& stem) {
  const std::string prefix = stem.native() + '-';
  std::error_code error;
  for (std::filesystem::directory_iterator file(stem.parent_path(), error), end; file != end;
       file.increment(error)) {
    if (file->path().native().starts_with(prefix)) unlink(file->path().c_str());
  }
}

}  // namespace

HiddenNames::Folder& HiddenNames::folder_of(const std::string& output) {
  const std::filesystem::path path(output);
  const std::string name = fmt::format(".tessera-{:016x}", stable_hash(path.filename().native()));
  return folders_.try_emplace(path.parent_path(), Folder{path.parent_path() / name}).first->second;
}

void HiddenNames::claim(Folder& folder) {
  if (folder.is_claimed) return;
  folder.is_claimed = true;
  const std::string lock = folder.stem + kRunLockEnding;
  const bool existed = access(lock.c_str(), F_OK) == 0;
  const DeferSignals until_it_can_be_discarded;
  // The lock may be a living run's, or another user's. Our files must then not pass for theirs. A first try
  // also fails if a run has just ended.
  const std::string to_write = existed ? lock : std::filesystem::path(lock).parent_path().native();
  if (access(to_write.c_str(), W_OK) != 0 || (!locks_.try_to_take({lock}) && !locks_.try_to_take({lock}))) {
    folder.stem += ".other";
    return;
  }
  discard_on_signal(lock);
  if (existed) remove_files_of(folder.stem);
}

void HiddenNames::clear_leftovers(const std::string& output) {
  Folder& folder = folder_of(output);
  if (access((folder.stem + kRunLockEnding).c_str(), F_OK) == 0) claim(folder);
}

std::string HiddenNames::next(const std::string& output) {
  Folder& folder = folder_of(output);
  claim(folder);
  std::uint64_t salt = 0;
  if (getrandom(&salt, sizeof salt, 0) < 0) fail_errno(output, "name a temporary file");
  std::string path = fmt::format("{}-{:016x}.tmp", folder.stem, salt);
  discard_on_signal(path);
  return path;
}

}  // namespace tessera
