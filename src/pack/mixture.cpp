#include "pack/mixture.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/cgroup.h"
#include "base/error.h"
#include "pack/shuffle.h"

namespace tessera::pack {
namespace {

std::vector<std::uint64_t> token_targets(std::span<const MixSource> sources,
                                         std::optional<std::uint64_t> tokens) {
  long double shares = 0;
  long double most_per_share = std::numeric_limits<long double>::infinity();
  for (const MixSource& source : sources) {
    if (source.share == 0) continue;
    if (source.tokens == 0)
      fail("{}: it has no tokens to train on, and so cannot have a share; leave it out", source.path);
    shares += source.share;
    most_per_share = std::min(most_per_share, static_cast<long double>(source.tokens) / source.share);
  }
  const long double per_share = tokens ? static_cast<long double>(*tokens) / shares : most_per_share;
  std::vector<std::uint64_t> targets;
  for (const MixSource& source : sources) targets.push_back(std::llround(per_share * source.share));
  return targets;
}

// Every copy of a document takes memory, so a slip such as 2T for 2B must not be tried.
void check_copies(std::span<const MixSource> sources, std::span<const std::uint64_t> targets) {
  constexpr double kBytesEach = 32;
  double repeats = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (targets[i] <= sources[i].tokens) continue;
    const double passes = static_cast<double>(targets[i]) / static_cast<double>(sources[i].tokens);
    repeats += (passes - 1) * static_cast<double>(sources[i].end_document - sources[i].first_document);
  }
  if (repeats * kBytesEach > static_cast<double>(available_memory())) {
    fail(
        "{:.0f} repeated documents would take {:.1f} GB to order, which is more memory than is free; lower "
        "{}",
        repeats, repeats * kBytesEach / 1e9, setting("tokens"));
  }
}

}  // namespace

Buffer<std::uint64_t> mixed(const DocumentStore& store, std::span<const MixSource> sources,
                            std::optional<std::uint64_t> tokens, const RowRule& rows, std::uint64_t seed,
                            ThreadPool& pool) {
  const std::vector<std::uint64_t> targets = token_targets(sources, tokens);
  check_copies(sources, targets);
  Buffer<std::uint64_t> order;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const MixSource& source = sources[i];
    const std::uint64_t first = source.first_document;
    const std::uint64_t count = source.end_document - first;
    const std::uint64_t passes = targets[i] == 0 ? 0 : targets[i] / source.tokens;
    const std::uint64_t rest = targets[i] - passes * source.tokens;

    std::vector<bool> is_in_part(count);
    std::uint64_t taken = 0;
    for (const std::uint64_t index : shuffled(rest == 0 ? 0 : count, seed_for(i + 1, seed), pool)) {
      const StoredDocument document = store[first + index];
      if (document.is_held_out) continue;
      const std::uint64_t size = usable_tokens(document.tokens, rows);
      if (2 * taken + size > 2 * rest && passes + taken != 0) break;
      is_in_part[index] = true;
      taken += size;
    }
    for (std::uint64_t pass = 0; pass <= passes; ++pass) {
      for (std::uint64_t index = 0; index < count; ++index) {
        if (store[first + index].is_held_out ? pass == 0 : pass < passes || is_in_part[index])
          order.push_back(first + index);
      }
    }
  }
  return order;
}

}  // namespace tessera::pack
