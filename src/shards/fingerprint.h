// What tells one run from another. Paths and hosts play no part in it, so that it holds across machines and
// mount points.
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

  // Of when those inputs were last changed that `inputs` only samples.
  std::uint64_t times = 0;
  std::vector<std::string> sampled_files;  // not stored
  std::uint64_t sampled_bytes = 0;

  void add_options(const auto&... values) { options = stable_hash(pack(values...), options); }
  void add_input_traits(const auto&... values) { inputs = stable_hash(pack(values...), inputs); }

  // Every file's size counts, and so does the content of up to 256: whole if small, else 16 samples of it.
  // Pipes are refused.
  void add_inputs(const std::vector<std::string>& paths);

  // Lets the content of the sampled files count in place of their times, unless they are over 10,000 or hold
  // over `max_bytes`. Every shard reads them, so at some size that would cost more than the work itself.
  void read_whole_files(std::uint64_t max_bytes = std::uint64_t{4} << 30);
};

template <>
struct Members<Fingerprint> {
  static void list(auto& each, auto& print) { each(print.options, print.inputs, print.times); }
};

// The FileHash of all of a file.
std::uint64_t whole_hash(const std::string& path);

// The `inputs` of this one file.
std::uint64_t sampled_hash(const std::string& path);

}  // namespace tessera::shards
