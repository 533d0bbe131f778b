#include "base/outputs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <iterator>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/name_lock.h"
#include "base/renames.h"
#include "base/signals.h"

namespace tessera {
namespace {

std::optional<std::pair<dev_t, ino_t>> regular_file_identity(const std::string& path, int standard) {
  struct stat status {};
  const int failed = is_standard(path) ? fstat(standard, &status) : stat(path.c_str(), &status);
  if (failed != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

// Waits until a file's data, or a folder's names, are on the disk. Some file systems cannot do that for a
// folder, and a folder may be writable but not readable.
void sync_to_disk(const std::string& path, const std::string& name) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor >= 0 && fsync(descriptor) == 0 ? 0 : errno;
  if (descriptor >= 0) close(descriptor);
  errno = error;
  if (error != 0 && error != EINVAL && error != EACCES) fail_errno(name, "write");
}

}  // namespace

Paths join_paths(std::initializer_list<std::span<const std::string>> lists) {
  Paths paths;
  for (const std::span<const std::string> list : lists) paths.insert(paths.end(), list.begin(), list.end());
  return paths;
}

void refuse_overwriting_inputs(const std::string& output, std::span<const std::string> inputs) {
  const auto identity = regular_file_identity(output, STDOUT_FILENO);
  if (!identity) return;
  for (const std::string& input : inputs) {
    if (!input.empty() && regular_file_identity(input, STDIN_FILENO) == identity) {
      fail_usage("{}: the output is also an input; write to another path",
                 is_standard(output) ? input : output);
    }
  }
}

OutputFile& Outputs::open(const std::string& path) {
  if (memory_ != nullptr) {
    const auto found = memory_->find(is_standard(path) ? "-" : path);
    if (found != memory_->end()) return files_.emplace_back(path, found->second);
  }
  refuse_overwriting_inputs(path, inputs_);
  OutputFile& file = files_.emplace_back(path, hidden_names_);
  // Outputs may share a stream, but of two with one name only the last would be left. That includes a name
  // and a descriptor that leads to it, as in `--per-token out > out`.
  const auto identity = regular_file_identity(path, STDOUT_FILENO);
  if ((file.is_file() && !claimed_paths_.insert(file.target_.path).second) ||
      (identity && is_replaced_.emplace(*identity, file.is_file()).first->second != file.is_file())) {
    fail_usage("{}: named for two outputs; give each its own path", file.name());
  }
  if (is_part_) file.hasher_ = std::make_unique<FileHash>();
  file.outlives_reader_ = [this] { return std::ranges::any_of(files_, &OutputFile::has_reader); };
  return file;
}

void Outputs::remove_stale(std::function<Paths()> find) {
  for (const std::string& path : find()) refuse_overwriting_inputs(path, inputs_);
  stale_finders_.push_back(std::move(find));
}

// One of our own names may be a link, which we write through and so must keep.
Paths Outputs::find_stale() const {
  std::set<std::filesystem::path> ours;
  for (const OutputFile& file : files_) ours.emplace(file.name());
  Paths stale;
  for (const auto& find : stale_finders_) {
    std::ranges::copy_if(find(), std::back_inserter(stale),
                         [&](const std::string& path) { return !ours.contains(path); });
  }
  return stale;
}

void Outputs::mark_while_unfinished(const std::string& path) {
  constexpr std::string_view kText =
      "tessera was killed while it replaced these files. Run the command again.\n";
  static_assert(kText.size() % 2 == 1, "bare ids of any width must not fit");
  marks_.emplace_back(path, hidden_names_).write(kText);
}

bool Outputs::can_start_over() const {
  const auto is_stream = [](const std::string& path) {
    return path == "-" || (!path.empty() && !names_a_file(path));
  };
  return std::ranges::none_of(inputs_, is_stream) && std::ranges::all_of(files_, &OutputFile::is_file);
}

void Outputs::commit() {
  std::vector<OutputFile*> files;
  std::set<std::string> locks;
  for (OutputFile& file : files_) {
    file.close();
    if (!file.is_file()) continue;
    files.push_back(&file);
    locks.insert(NameLocks::lock_of(file.target_.path));
  }
  for (OutputFile& mark : marks_) mark.close();
  if (files.empty()) return;

  // A lone file is not synced: nothing vouches for it, and the wait could take longer than the work did.
  const bool is_alone =
      std::ssize(files) - std::ranges::count(files, description_) == 1 && marks_.empty() && !is_part_;
  if (!is_alone) {
    for (const OutputFile* file : files) sync_to_disk(file->hidden_path_, file->name());
  }
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    const DeferSignals until_whole;
    NameLocks held;
    if (!held.try_to_take(locks)) continue;
    const Paths stale = find_stale();
    Renames renames;
    if (is_alone && files.size() == 1 && stale.empty()) {
      renames.move(files.front()->hidden_path_, files.front()->target_.path);
    } else {
      replace_files(files, stale, !is_alone || !stale.empty(), renames);
    }
    renames.keep();
    for (OutputFile* file : files) file->hidden_path_.clear();
    return;
  }
}

// No folder can swap several files at once. So all the old ones go before any new one comes, and from the
// first step to the last the leading file is absent, which stops any reader that SIGKILL leaves with a part
// of a set.
void Outputs::replace_files(const std::vector<OutputFile*>& files, const Paths& stale, bool syncs,
                            Renames& renames) const {
  std::set<std::string> folders;
  for (const OutputFile* file : files) {
    if (syncs) folders.insert(std::filesystem::path(file->target_.path).parent_path());
  }
  const auto sync_folders = [&] {
    for (const std::string& folder : folders) sync_to_disk(folder, folder);
  };
  const auto place = [&](const OutputFile& file) { renames.move(file.hidden_path_, file.target_.path); };

  for (const OutputFile& mark : marks_) {
    // One that an earlier run left must stay if we fail too.
    if (access(mark.target_.path.c_str(), F_OK) != 0) place(mark);
  }
  for (const OutputFile* file : files) renames.set_aside(file->target_.path);
  for (const std::string& path : stale) renames.set_aside(path);
  for (std::size_t i = files.size() - 1; i > 0; --i) place(*files[i]);
  sync_folders();
  place(*files.front());
  for (const OutputFile& mark : marks_) renames.set_aside(mark.target_.path);
  sync_folders();
}

}  // namespace tessera
