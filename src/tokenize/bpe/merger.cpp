// Merges many pieces side by side. One piece alone is a chain of cache misses and mispredicted branches: find
// the best pair, look up its two new neighbours, repeat. Here each round takes one branch-free step in every
// piece, so the look-ups of different pieces overlap.
#include "tokenize/bpe/merger.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenize/bpe/merger.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A candidate is a priority and a position, so the least one is the next merge and says where it is.
constexpr int kPositionBits = 8;
constexpr std::int32_t kNoCandidate = MergeTable::kNever << kPositionBits;

// A new pair of neighbours, whose candidate is yet to be looked up.
struct Pair {
  MergeTable::Probe probe;
  std::int32_t* candidate;
  std::uint32_t at;
};

HWY_INLINE void look_up(std::span<const Pair> pairs) {
#pragma GCC unroll 2
  for (const Pair& pair : pairs) *pair.candidate = pair.probe.priority() << kPositionBits | pair.at;
}

// One piece being merged: a linked list in which each token stays at the position of its first byte, from 1,
// between two that merge with nothing.
template <std::size_t width>
struct Lane {
  static constexpr std::size_t kMaxBytes = width - 2;

  std::int32_t candidates[width];
  TokenId ids[width];
  std::uint8_t next[width];
  std::uint8_t previous[width];

  HWY_INLINE void clear() {
    const hn::CappedTag<std::int32_t, 16> d;
    const hn::RebindToUnsigned<decltype(d)> d_id;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < width; i += hn::Lanes(d)) {
      hn::StoreU(hn::Set(d, kNoCandidate), d, candidates + i);
      hn::StoreU(hn::Set(d_id, MergeTable::kNoToken), d_id, ids + i);
    }
    static constexpr auto kCounting = [] {
      std::array<std::uint8_t, width + 2> numbers{};
      std::iota(numbers.begin(), numbers.end(), -1);
      return numbers;
    }();
    std::memcpy(previous, &kCounting[0], width);
    std::memcpy(next, &kCounting[2], width);
  }

  HWY_INLINE void load(const MergeTable& table, std::string_view piece) {
    clear();
    for (std::size_t at = 1; at <= piece.size(); ++at) {
      ids[at] = table.token_of(piece[at - 1]);
      candidates[at] = table.priority(piece.data() + at - 1) << kPositionBits | at;
    }
    candidates[piece.size()] = kNoCandidate;
  }

  // Leaves its pairs to be looked up, and returns their end.
  HWY_INLINE Pair* load(MergeTable::View table, std::span<const TokenId> symbols, Pair* pairs) {
    clear();
    if (symbols.empty()) return pairs;
    for (std::uint32_t at = 1; at < symbols.size(); ++at) {
      ids[at] = symbols[at - 1];
      *pairs++ = {table.prefetch(MergeTable::key_of(symbols[at - 1], symbols[at])), &candidates[at], at};
    }
    ids[symbols.size()] = symbols.back();
    return pairs;
  }

  HWY_INLINE std::int32_t best() const {
    const hn::CappedTag<std::int32_t, 16> d;
    auto least = hn::LoadU(d, candidates);
#pragma GCC unroll 32
    for (std::size_t i = hn::Lanes(d); i < width; i += hn::Lanes(d)) {
      least = hn::Min(least, hn::LoadU(d, candidates + i));
    }
    return hn::GetLane(hn::MinOfLanes(d, least));
  }

  HWY_INLINE void apply(const MergeTable& table, MergeTable::View view, std::uint32_t candidate,
                        Pair* pairs) {
    const std::uint32_t at = candidate % (1U << kPositionBits);
    const std::uint32_t before = previous[at];
    const std::uint32_t absorbed = next[at];
    const std::uint32_t after = next[absorbed];
    const TokenId merged = table.result(candidate >> kPositionBits, ids[at], ids[absorbed]);
    // The piece's ends get one key, whose slots stay in the cache.
    const auto key_with = [](TokenId neighbour, std::uint64_t key) {
      return key | -std::uint64_t{neighbour == MergeTable::kNoToken} << MergeTable::kPriorityBits;
    };
    pairs[0] = {view.prefetch(key_with(ids[before], MergeTable::key_of(ids[before], merged))),
                &candidates[before], before};
    pairs[1] = {view.prefetch(key_with(ids[after], MergeTable::key_of(merged, ids[after]))), &candidates[at],
                at};
    ids[at] = merged;
    candidates[absorbed] = kNoCandidate;
    next[at] = after;
    previous[after] = at;
  }

  HWY_INLINE void append_to(Buffer<TokenId>& out) const {
    TokenId* end = out.room(width);
    for (std::size_t at = 1; ids[at] != MergeTable::kNoToken; at = next[at]) *end++ = ids[at];
    out.set_end(end);
  }
};

constexpr std::size_t kMaxParts = 128;

template <std::size_t width>
class Lanes {
 public:
  HWY_INLINE Lane<width>& add() { return lanes_[added_++]; }

  void merge_all(const MergeTable& table) {
    std::array<Lane<width>*, kMaxParts> active;
    std::array<std::int32_t, kMaxParts> chosen;
    std::array<Pair, 2 * kMaxParts> pairs;
    const MergeTable::View view = table.view();
    for (std::size_t i = 0; i < added_; ++i) active[i] = &lanes_[i];
    for (std::size_t count = added_; count != 0;) {
      std::size_t kept = 0;
      for (std::size_t i = 0; i < count; ++i) {
        Lane<width>* lane = active[i];
        const std::int32_t best = lane->best();
        active[kept] = lane;
        chosen[kept] = best;
        kept += best < kNoCandidate;
      }
      count = kept;
      for (std::size_t i = 0; i < count; ++i) active[i]->apply(table, view, chosen[i], &pairs[2 * i]);
      look_up({pairs.data(), 2 * count});
    }
    added_ = taken_ = 0;
  }

  // Gives the merged lanes back in the order of add().
  const Lane<width>& take() { return lanes_[taken_++]; }

 private:
  std::array<Lane<width>, kMaxParts> lanes_;
  std::size_t added_ = 0;
  std::size_t taken_ = 0;
};

class SideBySideMerger final : public Merger {
 public:
  explicit SideBySideMerger(const MergeTable& table) : table_(table) {}

  const PieceIds& merge(std::span<const std::string_view> pieces) override {
    merged_.clear();
    for (std::string_view rest : pieces) {
      if (lacks_a_byte(rest)) {
        add(rest, Route::heap, true);
        continue;
      }
      while (rest.size() > Wide::kMaxBytes) {
        const std::size_t size = independent_prefix(rest);
        if (size == rest.size()) break;
        add(rest.substr(0, size), route_for(size), false);
        rest.remove_prefix(size);
      }
      add(rest, route_for(rest.size()), true);
    }
    finish_parts();
    return merged_;
  }

  const PieceIds& merge(const PieceIds& symbols) override {
    merged_.clear();
    for (std::size_t i = 0; i + 1 < symbols.bounds.size(); ++i)
      add(symbols[i], route_for(symbols[i].size()), true);
    finish_parts();
    return merged_;
  }

 private:
  using Narrow = Lane<16>;
  using Wide = Lane<48>;
  using Widest = Lane<256>;
  enum class Route : std::uint8_t { narrow, wide, widest, heap };

  // A piece, or a stretch of it that no merge crosses.
  struct Part {
    Route route;
    bool ends_piece;
  };

  static Route route_for(std::size_t size) {
    if (size <= Narrow::kMaxBytes) return Route::narrow;
    if (size <= Wide::kMaxBytes) return Route::wide;
    return size <= Widest::kMaxBytes ? Route::widest : Route::heap;
  }

  bool lacks_a_byte(std::string_view piece) const {
    return !table_.has_all_bytes() && std::ranges::any_of(piece, [&](char byte) {
      return table_.token_of(byte) == MergeTable::kNoToken;
    });
  }

  // The longest prefix that fits a lane and merges on its own; failing that, the shortest that merges on its
  // own.
  std::size_t independent_prefix(std::string_view text) const {
    for (std::size_t size = Wide::kMaxBytes; size > 0; --size) {
      if (!table_.seams().has(&text[size - 1])) return size;
    }
    std::size_t size = Wide::kMaxBytes + 1;
    while (size < text.size() && table_.seams().has(&text[size - 1])) ++size;
    return size;
  }

  template <class Symbols>
  HWY_INLINE void add(Symbols part, Route route, bool ends_piece) {
    if (part_count_ == kMaxParts || route == Route::heap) finish_parts();
    parts_[part_count_++] = {route, ends_piece};
    if (route == Route::narrow) load(narrow_.add(), part);
    if (route == Route::wide) load(wide_.add(), part);
    if (route == Route::widest) load(widest_.add(), part);
    if (route == Route::heap) merge_with_heap(table_, part, merged_.ids);
  }

  template <std::size_t width>
  HWY_INLINE void load(Lane<width>& lane, std::string_view part) {
    lane.load(table_, part);
  }

  template <std::size_t width>
  HWY_INLINE void load(Lane<width>& lane, std::span<const TokenId> symbols) {
    if (pair_count_ >= kEnoughPairs) look_up_first_pairs();
    pair_count_ = lane.load(table_.view(), symbols, &first_pairs_[pair_count_]) - first_pairs_.data();
  }

  void look_up_first_pairs() { look_up({first_pairs_.data(), std::exchange(pair_count_, 0)}); }

  void finish_parts() {
    look_up_first_pairs();
    narrow_.merge_all(table_);
    wide_.merge_all(table_);
    widest_.merge_all(table_);
    for (const Part& part : std::span(parts_.data(), part_count_)) {
      if (part.route == Route::narrow) narrow_.take().append_to(merged_.ids);
      if (part.route == Route::wide) wide_.take().append_to(merged_.ids);
      if (part.route == Route::widest) widest_.take().append_to(merged_.ids);
      if (part.ends_piece) merged_.end_piece();
    }
    part_count_ = 0;
  }

  const MergeTable& table_;
  PieceIds merged_;
  std::size_t part_count_ = 0;
  std::array<Part, kMaxParts> parts_;
  static constexpr std::size_t kEnoughPairs = 128;
  std::size_t pair_count_ = 0;
  std::array<Pair, kEnoughPairs + Widest::kMaxBytes> first_pairs_;
  Lanes<16> narrow_;
  Lanes<48> wide_;
  Lanes<256> widest_;
};

}  // namespace

std::unique_ptr<Merger> make_merger(const MergeTable& table) {
  return std::make_unique<SideBySideMerger>(table);
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

std::unique_ptr<Merger> make_merger(const MergeTable& table, CpuLevel level) {
  return TESSERA_KERNEL(level, make_merger)(table);
}

}  // namespace tessera
#endif
