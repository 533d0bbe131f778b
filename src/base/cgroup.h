// The limits that a container or a batch scheduler has put on this process.
#pragma once

#include <cstdint>

namespace tessera {

// The tightest quota on our cgroups and their ancestors, or infinity.
double cgroup_cores();

// The bytes that we could fill, page cache included: what the machine has free, or less if a cgroup or
// `ulimit -v` says so.
std::uint64_t available_memory();

}  // namespace tessera
