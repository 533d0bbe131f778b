#include "pack/shuffle.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "pack/groups.h"

namespace tessera::pack {
namespace {

// The output function of SplitMix64. It is a bijection, so no two numbers share a key.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

constexpr std::uint64_t key_of(std::uint64_t number, std::uint64_t state) {
  return scramble(state + (number + 1) * 0x9E3779B97F4A7C15);
}

constexpr std::uint64_t top_bits(std::uint64_t key, int bits) { return key >> 1 >> (63 - bits); }

struct Keyed {
  std::uint64_t key;
  std::uint64_t number;
};

// The keys agree in their first `known` bits. They are uniform, so the next few leave each so near its place
// that an insertion sort takes linear time.
void sort_bucket(std::span<std::uint64_t> numbers, std::uint64_t state, int known, Groups<Keyed>& sorted) {
  const int bits = static_cast<int>(std::bit_width(numbers.size())) + 1;
  sorted.assign(
      numbers.size(), std::size_t{1} << bits,
      [&](std::size_t i) { return top_bits(key_of(numbers[i], state) << known, bits); },
      [&](std::size_t i) {
        return Keyed{key_of(numbers[i], state), numbers[i]};
      });
  Keyed* const keyed = sorted.values.data();
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    for (std::size_t at = i; at != 0 && keyed[at].key < keyed[at - 1].key; --at)
      std::swap(keyed[at], keyed[at - 1]);
  }
  std::ranges::transform(sorted.values, numbers.begin(), &Keyed::number);
}

}  // namespace

// Each thread deals a range of the numbers into buckets by their keys' first bits, and then sorts some
// buckets.
Buffer<std::uint64_t> shuffled(std::uint64_t count, std::uint64_t seed, ThreadPool& pool) {
  constexpr std::uint64_t kBucketSize = 16 << 10;  // fits a core's cache
  const std::uint64_t state = scramble(seed);
  const int bits = std::min(static_cast<int>(std::bit_width(count / kBucketSize)), 12);
  const std::size_t buckets = std::size_t{1} << bits;
  const std::size_t ranges = std::min(pool.size(), buckets);
  std::vector<std::vector<std::uint64_t>> next(ranges, std::vector<std::uint64_t>(buckets));
  const auto deal = [&](auto take) {
    pool.for_each(ranges, [&](std::size_t range, std::size_t /*worker*/) {
      std::uint64_t* const places = next[range].data();
      const std::uint64_t end = count * (range + 1) / ranges;
      for (std::uint64_t number = count * range / ranges; number != end; ++number)
        take(number, places[top_bits(key_of(number, state), bits)]++);
    });
  };
  deal([](std::uint64_t /*number*/, std::uint64_t /*place*/) {});
  std::uint64_t start = 0;
  for (std::size_t bucket = 0; bucket < buckets; ++bucket) {
    for (std::vector<std::uint64_t>& places : next) start += std::exchange(places[bucket], start);
  }
  Buffer<std::uint64_t> order(count);
  deal([out = order.data()](std::uint64_t number, std::uint64_t place) { out[place] = number; });

  const std::vector<std::uint64_t>& ends = next.back();
  std::vector<Groups<Keyed>> scratch(pool.size());
  pool.for_each(buckets, [&](std::size_t bucket, std::size_t worker) {
    const std::uint64_t begin = bucket == 0 ? 0 : ends[bucket - 1];
    sort_bucket({order.data() + begin, ends[bucket] - begin}, state, bits, scratch[worker]);
  });
  return order;
}

std::uint64_t seed_for(std::uint64_t purpose, std::uint64_t seed) { return key_of(purpose, ~seed); }

}  // namespace tessera::pack
