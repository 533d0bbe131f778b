#include "tokenize/pair_finder.h"

#include <bit>
#include <vector>

#include "base/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenize/pair_finder.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

std::size_t find_pair(const PairFinder::Tables& tables, PaddedText text, std::size_t at) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  return tables.pairs.find(text, at);
#else
  const hn::CappedTag<std::uint8_t, 32> d;
  const auto groups_of = [&](std::size_t offset) HWY_ATTR {
    const auto bytes = hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(text.data() + at + offset));
    const auto high = hn::LoadDup128(d, tables.groups[2 * offset].data());
    const auto low = hn::LoadDup128(d, tables.groups[2 * offset + 1].data());
    return hn::And(hn::TableLookupBytes(high, hn::ShiftRight<4>(bytes)),
                   hn::TableLookupBytes(low, hn::And(bytes, hn::Set(d, 15))));
  };
  for (; at < text.size(); at += hn::Lanes(d)) {
    std::uint64_t likely = 0;
    hn::StoreMaskBits(d, hn::Ne(hn::And(groups_of(0), groups_of(1)), hn::Zero(d)),
                      reinterpret_cast<std::uint8_t*>(&likely));
    for (; likely != 0; likely &= likely - 1) {
      const std::size_t place = at + std::countr_zero(likely);
      if (tables.pairs.has(text.data() + place)) return place;
    }
  }
  return at;
#endif
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

PairFinder::PairFinder(const BytePairs& pairs, CpuLevel level)
    : tables_{.pairs = pairs}, kernel_(TESSERA_KERNEL(level, find_pair)) {
  const std::vector<unsigned> members = pairs.list();
  // Pairs that are neighbours in this order share nibbles, so grouping them lets few others through.
  for (std::size_t i = 0; i < members.size(); ++i) {
    for (int nibble = 0; nibble < 4; ++nibble)
      tables_.groups[nibble][members[i] >> (12 - 4 * nibble) & 15] |= 1 << (8 * i / members.size());
  }
}

}  // namespace tessera
#endif
