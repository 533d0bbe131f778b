// The limits that a container or a batch scheduler has put on this process.
#pragma once

#include <cstdint>
#include <string>

namespace tessera {

// The least of Slurm's CPUs for this task and the quotas on our cgroups and their ancestors, or infinity.
// /proc and /sys are looked for under `root`.
double granted_cores(const std::string& root = "");

// The bytes that we could fill, page cache included: what the machine has free, or less if a cgroup or
// `ulimit -v` says so.
std::uint64_t available_memory(const std::string& root = "");

}  // namespace tessera
