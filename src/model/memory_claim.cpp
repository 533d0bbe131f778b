#include "model/memory_claim.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace tessera {
namespace {

struct OpenClaims {
  std::mutex mutex;
  std::set<const MemoryClaim*> all;
};

// It is never destroyed, since a program may keep a model until its very end.
OpenClaims& open_claims() {
  static auto* const claims = new OpenClaims;
  return *claims;
}

}  // namespace

MemoryClaim::MemoryClaim(const Needs& needs, std::uint64_t memory) : needs_(needs), memory_(memory) {
  const std::lock_guard lock(open_claims().mutex);
  open_claims().all.insert(this);
}

MemoryClaim::~MemoryClaim() {
  const std::lock_guard lock(open_claims().mutex);
  open_claims().all.erase(this);
}

MemoryClaim::Needs MemoryClaim::of_all() {
  const std::lock_guard lock(open_claims().mutex);
  Needs all;
  for (const MemoryClaim* claim : open_claims().all) {
    all.weights += claim->needs_.weights;
    all.kept_row += claim->needs_.kept_row;
    all.scratch_row = std::max(all.scratch_row, claim->needs_.scratch_row);
    all.sparsity = std::max(all.sparsity, claim->needs_.sparsity);
  }
  return all;
}

// A tenth is left for the tokenizer, the scorer and the threads.
std::uint64_t MemoryClaim::beside_weights(const Needs& all) const {
  const std::uint64_t usable = memory_ - memory_ / 10;
  return usable - std::min(usable, all.weights);
}

bool MemoryClaim::fits() const {
  const Needs all = of_all();
  return beside_weights(all) >= 2048 * (all.kept_row + all.scratch_row);
}

std::size_t MemoryClaim::pass_rows(std::size_t threads) const {
  const Needs all = of_all();
  // Every thread should have whole blocks of rows, and an expert, whose weights are widened anew for each
  // pass, a few hundred. The ceiling holds GPT-2 under 1.2 GB.
  std::uint64_t wanted = std::max(std::clamp<std::size_t>(256 * threads, 2048, 8192), 512 * all.sparsity);
  std::uint64_t room = beside_weights(all);
  if (!fits()) {
    // A bf16 weight does an operation for each of its bytes and rows. So threads that do 10^11 a second each
    // keep a disk of 200 MB/s from being the limit if each has 512 rows.
    wanted = std::max<std::size_t>(512 * threads, 4096) * all.sparsity;
    room = memory_ / 3;
  }
  return std::clamp<std::uint64_t>(std::min(wanted, room / (all.kept_row + all.scratch_row)), 256, 1 << 16);
}

}  // namespace tessera
