// What tells one run from another. Paths, hosts and times play no part in it, so that it holds across
// machines and mount points, and it reads a few megabytes however large the inputs are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/hash.h"
#include "shards/packing.h"

namespace tessera::shards {

struct Fingerprint {
  std::uint64_t options = 0;
  std::uint64_t inputs = 0;

  // Of when those inputs were last changed that `inputs` only samples. Copies of a file differ in this, so
  // `merge` only warns. --resume starts again, as work done twice is better than a stale part.
  std::uint64_t times = 0;

  void add_options(const auto&... values) { options = stable_hash(pack(values...), options); }
  void add_input_traits(const auto&... values) { inputs = stable_hash(pack(values...), inputs); }

  // Every file's size counts, and so does the content of up to 256: whole if small, else 16 samples of it.
  // Pipes are refused.
  void add_inputs(const std::vector<std::string>& paths);
};

template <>
struct Members<Fingerprint> {
  static void list(auto& each, auto& print) { each(print.options, print.inputs, print.times); }
};

// The `inputs` of this one file.
std::uint64_t sampled_hash(const std::string& path);

}  // namespace tessera::shards
