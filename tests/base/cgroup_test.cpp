#include "base/cgroup.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "support/catch.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// A /proc and a /sys of our own.
struct FakeRoot {
  FakeRoot() { unsetenv("SLURM_CPUS_PER_TASK"); }
  ~FakeRoot() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  void write(const std::string& name, const std::string& text) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream(path / name) << text;
  }

  fs::path path = fs::temp_directory_path() / ("tessera-cgroup-" + std::to_string(getpid()));
};

TEST_CASE("a quota of cgroup v1 is found in whichever order its controllers are named") {
  const std::string listed = GENERATE("cpu,cpuacct", "cpuacct,cpu");
  const std::string mounted = GENERATE("cpu,cpuacct", "cpuacct,cpu", "cpu");
  const FakeRoot root;
  root.write("proc/self/cgroup", "5:cpuset:/\n4:" + listed + ":/slurm/job\n");
  root.write("sys/fs/cgroup/cpuset/cpuset.cpus", "0-63\n");
  root.write("sys/fs/cgroup/" + mounted + "/slurm/cpu.cfs_quota_us", "300000\n");
  root.write("sys/fs/cgroup/" + mounted + "/slurm/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/" + mounted + "/slurm/job/cpu.cfs_quota_us", "-1\n");
  CHECK(granted_cores(root.path) == 3);
}

TEST_CASE("the lesser of Slurm's share and the quota counts") {
  const FakeRoot root;
  root.write("proc/self/cgroup", "0::/job\n");
  root.write("sys/fs/cgroup/job/cpu.max", "800000 100000\n");
  const auto [value, cores] = GENERATE(table<const char*, double>({{"4", 4}, {"16", 8}, {"0", 8}, {"", 8}}));
  setenv("SLURM_CPUS_PER_TASK", value, 1);
  CHECK(granted_cores(root.path) == cores);
}

TEST_CASE("available memory is the least that the machine or any cgroup above us has left") {
  const FakeRoot root;
  root.write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 50 kB\n");
  CHECK(available_memory(root.path) == 50 * 1024);

  SECTION("version 1") {
    root.write("proc/self/cgroup", "4:memory:/job/step\n");
    root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9000\n");
    root.write("sys/fs/cgroup/memory/job/memory.stat", "rss 1\ntotal_cache 5000\ntotal_rss 2000\n");
    root.write("sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
  }
  SECTION("version 2") {
    root.write("proc/self/cgroup", "0::/job/step\n");
    root.write("sys/fs/cgroup/job/memory.max", "8000\n");
    root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
    root.write("sys/fs/cgroup/job/step/memory.high", "7500\n");
    root.write("sys/fs/cgroup/job/step/memory.stat", "anon 500\nfile 6000\n");
  }
  CHECK(available_memory(root.path) == 7000);
}

}  // namespace
}  // namespace tessera
