// oneDNN under `ulimit -v`. Each limit gets a new process, in which the library is not loaded yet.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "linalg/matmul.h"
#include "support/catch.h"

using namespace tessera;

namespace {

enum Outcome { kMultiplied = 10, kNotLoaded, kOutOfMemory };

Outcome multiply_with(std::size_t spare_megabytes, std::size_t taken_later) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * getpagesize() + (spare_megabytes << 20);
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
  try {
    if (!backend_named("bf16-onednn-emulated").runs_at(cpu_level())) return kNotLoaded;
    const Memory taken(taken_later << 20);
    const std::vector<float> ones(64, 1);
    float sum = 0;
    const PackedMatrix right(MatrixView::of(ones.data(), 64, 1, 1), backend_named("bf16-onednn-emulated"));
    Matmul().multiply(MatrixView::of(ones.data(), 1, 64, 64), right, {&sum, 1});
    REQUIRE(sum == 64);
    return kMultiplied;
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

}  // namespace

TEST_CASE("limited", "[.]") {
  _exit(multiply_with(std::atoi(std::getenv("SPARE")), std::atoi(std::getenv("TAKEN"))));
}

TEST_CASE("memory that runs out before or inside oneDNN is never a crash") {
  if (std::getenv("TESSERA_SANITIZER") != nullptr ||
      !backend_named("bf16-onednn-emulated").runs_at(cpu_level())) {
    skip("needs oneDNN, and no sanitizer");
    return;
  }
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  std::set<int> outcomes;
  const auto run = [&](int spare, int taken) {
    const int status =
        std::system(fmt::format("SPARE={} TAKEN={} exec '{}' limited", spare, taken, self).c_str());
    outcomes.insert(WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
  };
  for (int spare = 20; spare < 60; spare += 2) run(spare, 0);
  for (int taken = 0; taken < 160; taken += 4) run(160, taken);
  CHECK(outcomes == std::set<int>{kMultiplied, kNotLoaded, kOutOfMemory});
}
