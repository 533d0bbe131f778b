#include "base/outputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "base/error.h"

namespace tessera {
namespace {

std::optional<std::pair<dev_t, ino_t>> regular_file_identity(const std::string& path, int standard) {
  struct stat status {};
  const int failed = is_standard(path) ? fstat(standard, &status) : stat(path.c_str(), &status);
  if (failed != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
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
  refuse_overwriting_inputs(path, inputs_);
  // Outputs may share a stream or a device. Of two with one name, only the last would be left.
  std::error_code ignored;
  const std::string full =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  if (names_a_file(path) && !full.empty() && !claimed_.insert(full).second) {
    fail_usage("{}: named for two outputs; give each its own path", path);
  }
  return files_.emplace_back(path);
}

void Outputs::remove(const std::string& path) {
  refuse_overwriting_inputs(path, inputs_);
  stale_.push_back(path);
}

void Outputs::commit() {
  for (OutputFile& file : files_) file.close();
  for (const std::string& path : stale_) {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_errno(path, "remove");
  }
  for (; !files_.empty(); files_.pop_back()) files_.back().commit();
}

}  // namespace tessera
