#include "base/cgroup.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/parse_number.h"

namespace tessera {
namespace {

bool lists(const std::string& controllers, const std::string& controller) {
  return ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
}

// Version 1 mounts a hierarchy under its controllers' names, though not always in the order of /proc.
std::filesystem::path mount_of(const std::filesystem::path& mounts, const std::string& controller) {
  std::error_code error;
  for (std::filesystem::directory_iterator mount(mounts, error), end; mount != end; mount.increment(error)) {
    if (lists(mount->path().filename(), controller)) return mount->path();
  }
  return mounts;
}

// The folders of our cgroups that may have this controller, and of their ancestors.
std::vector<std::filesystem::path> cgroups_with(const std::string& controller, const std::string& root = "") {
  const std::filesystem::path mounts = root + "/sys/fs/cgroup";
  std::vector<std::filesystem::path> found;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && !lists(controllers, controller)) continue;
    found.push_back(controllers.empty() ? mounts : mount_of(mounts, controller));
    for (const auto& part : std::filesystem::path(path).relative_path()) found.push_back(found.back() / part);
  }
  return found;
}

// The quota in cores, or infinity. Version 2 keeps both numbers in one file, and says "max" for no limit.
double quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    if (quota > 0) std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

std::optional<std::uint64_t> number_after(std::string_view name, const std::filesystem::path& path) {
  std::ifstream file(path);
  for (std::string word; file >> word && word != name;) continue;
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

double granted_cores(const std::string& root) {
  const char* slurm = std::getenv("SLURM_CPUS_PER_TASK");
  const unsigned of_task = parse_number<unsigned>(slurm == nullptr ? "" : slurm).value_or(0);
  double cores = of_task == 0 ? HUGE_VAL : of_task;
  for (const std::filesystem::path& group : cgroups_with("cpu", root))
    cores = std::min(cores, quota_of(group));
  return cores;
}

std::uint64_t available_memory(const std::string& root) {
  std::uint64_t bytes =
      1024 * number_after("MemAvailable:", root + "/proc/meminfo").value_or(UINT64_MAX / 1024);
  if (rlimit address_space{}; getrlimit(RLIMIT_AS, &address_space) == 0)
    bytes = std::min<std::uint64_t>(bytes, address_space.rlim_cur);
  for (const std::filesystem::path& group : cgroups_with("memory", root)) {
    // What the group's processes hold, apart from pages of files, cannot be dropped.
    const std::filesystem::path usage = group / "memory.stat";
    const std::uint64_t held =
        number_after("anon", usage).value_or(number_after("total_rss", usage).value_or(0));
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (std::uint64_t limit = 0; std::ifstream(group / name) >> limit)
        bytes = std::min(bytes, limit - std::min(limit, held));
    }
  }
  return bytes;
}

}  // namespace tessera
