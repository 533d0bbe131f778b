#include "shards/fingerprint.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/input_file.h"
#include "base/shard.h"

namespace tessera::shards {
namespace {

constexpr std::size_t kMaxFilesRead = 256;
constexpr std::uint64_t kMaxBytesInAll = 8 << 20;
constexpr std::uint64_t kMaxBytesOfFile = 1 << 20;
constexpr std::uint64_t kSamples = 16;

struct stat status_of_regular_file(const std::string& path) {
  struct stat status {};
  if (path != "-" && stat(path.c_str(), &status) != 0) fail_errno(path, "open");
  if (!S_ISREG(status.st_mode)) {
    fail_usage("{}: only files can be divided among shards or resumed; name a file", input_name(path));
  }
  return status;
}

// The samples are evenly spaced, from the file's first byte to its last.
std::uint64_t hash_content(const std::string& path, std::uint64_t size, std::uint64_t budget,
                           std::uint64_t hash) {
  const InputFile file(path);
  const std::uint64_t samples = size <= budget ? 1 : kSamples;
  std::string sample(std::min(size, budget) / samples, '\0');
  for (std::uint64_t i = 0; i < samples; ++i) {
    file.read_at(Shard{i, kSamples - 1}.begin(size - sample.size()), sample);
    hash = stable_hash(sample, hash);
  }
  return hash;
}

}  // namespace

void Fingerprint::add_inputs(const std::vector<std::string>& paths) {
  add_input_traits(std::uint64_t{paths.size()});
  const std::size_t step = divide_up(paths.size(), kMaxFilesRead);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const struct stat status = status_of_regular_file(paths[i]);
    const std::uint64_t size = status.st_size;
    const std::uint64_t budget =
        i % step != 0 ? 0 : std::min(kMaxBytesOfFile, kMaxBytesInAll / divide_up(paths.size(), step));
    add_input_traits(size);
    if (budget != 0) inputs = hash_content(paths[i], size, budget, inputs);
    if (size <= budget) continue;
    times = stable_hash(pack(status.st_mtim.tv_sec, status.st_mtim.tv_nsec), times);
    sampled_files.push_back(paths[i]);
    sampled_bytes += size;
  }
}

void Fingerprint::read_whole_files(std::uint64_t max_bytes) {
  constexpr std::size_t kMaxFiles = 10'000;
  if (sampled_bytes > max_bytes || sampled_files.size() > kMaxFiles) return;
  for (const std::string& path : std::exchange(sampled_files, {})) add_input_traits(whole_hash(path));
  times = sampled_bytes = 0;
}

std::uint64_t whole_hash(const std::string& path) {
  InputFile file(path);
  FileHash hash;
  std::string block(256 << 10, '\0');
  while (const std::size_t count = file.read_some(block)) hash.append({block.data(), count});
  return hash.value();
}

std::uint64_t sampled_hash(const std::string& path) {
  Fingerprint print;
  print.add_inputs({path});
  return print.inputs;
}

}  // namespace tessera::shards
