#include "tokenize/bpe/merge_table.h"

#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "base/error.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxSlots = std::size_t{1} << 23;

}  // namespace

// Asks for each priority once, in order. Inserting is full of branches, so its memory is fetched in a loop
// before.
template <class PriorityOf>
void MergeTable::add(const Vocabulary& vocabulary, std::span<const Merge> merges, PriorityOf priority_of) {
  constexpr std::size_t kAtOnce = 64;
  std::array<std::uint64_t, kAtOnce> entries;
  for (std::size_t count = 0; !merges.empty(); merges = merges.subspan(count)) {
    count = std::min(kAtOnce, merges.size());
    for (std::size_t i = 0; i < count; ++i) {
      const Priority priority = priority_of(merges[i]);
      const std::string_view left = vocabulary.bytes(merges[i].left);
      const std::string_view right = vocabulary.bytes(merges[i].right);
      bytes_.seams.add(left.back(), right.front());
      if (left.size() + right.size() == 2) byte_pairs_[BytePairs::index(left[0], right[0])] = priority;
      entries[i] = view().prefetch(key_of(merges[i].left, merges[i].right)).key | priority;
    }
    for (std::size_t i = 0; i < count; ++i) insert(entries[i]);
  }
}

MergeTable::MergeTable(const Vocabulary& vocabulary, std::size_t merges) : byte_pairs_(1 << 16) {
  if (vocabulary.size() >= kNoToken || merges >= kNoToken) {
    fail("a BPE may have {} tokens and as many merges; check the file", kNoToken - 1);
  }
  // Cuckoo hashing needs its table to stay under half full.
  clear_slots(std::bit_ceil(merges * 9 / 4 + 64));
  std::ranges::fill(byte_pairs_, kNever);
  bytes_.tokens.fill(kNoToken);
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view bytes = vocabulary.bytes(id);
    if (bytes.size() == 1) bytes_.tokens[static_cast<std::uint8_t>(bytes[0])] = id;
  }
  bytes_.complete = std::ranges::count(bytes_.tokens, kNoToken) == 0;
}

MergeTable::MergeTable(const Vocabulary& vocabulary, std::span<const Merge> merges)
    : MergeTable(vocabulary, merges.size()) {
  // Most vocabularies are numbered in the order of their merges, which saves a look-up in each.
  const bool in_order =
      std::ranges::adjacent_find(merges, std::greater_equal(), &Merge::result) == merges.end();
  add(vocabulary, merges, [&](const Merge& merge) -> Priority {
    if (in_order) return merge.result;
    results_.push_back(merge.result);
    return results_.size() - 1;
  });
}

MergeTable::MergeTable(const Vocabulary& vocabulary, std::span<const Merge> merges,
                       std::span<const double> scores)
    : MergeTable(vocabulary, merges.size()) {
  const auto score_of = [&](const Merge& merge) { return scores[merge.result]; };
  std::vector<Merge> sorted(merges.begin(), merges.end());
  std::ranges::sort(sorted, std::greater(), score_of);
  std::vector<Priority> priorities;
  for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
    end = std::find_if(first + 1, sorted.end(),
                       [&](const Merge& merge) { return score_of(merge) != score_of(*first); });
    const bool is_tie =
        std::any_of(first, end, [&](const Merge& merge) { return merge.result != first->result; });
    for (const Merge& merge : std::span(first, end)) {
      priorities.push_back(results_.size());
      if (is_tie) tied_.push_back(key_of(merge.left, merge.right) | merge.result);
    }
    results_.push_back(is_tie ? kNoToken : first->result);
  }
  add(vocabulary, sorted, [&](const Merge& merge) { return priorities[&merge - sorted.data()]; });
  std::ranges::sort(tied_);
}

TokenId MergeTable::tied_result(TokenId left, TokenId right) const {
  return *std::ranges::lower_bound(tied_, key_of(left, right)) & kNoToken;
}

void MergeTable::add(const Vocabulary& vocabulary, std::span<const Merge> merges) {
  add(vocabulary, merges, [](const Merge& merge) { return merge.result; });
}

void MergeTable::insert(std::uint64_t entry) {
  const auto key_in = [](std::uint64_t slot) { return slot & ~std::uint64_t{kNever}; };
  auto [slot, other] = view().slots_of(key_in(entry));
  // A pair that is listed twice keeps its last priority, as in Hugging Face's tokenizers.
  const auto holds_pair = [&](std::size_t at) { return key_in(slots_[at]) == key_in(entry); };
  if (!holds_pair(slot) && (holds_pair(other) || slots_[other] == kEmptySlot)) slot = other;
  if (holds_pair(slot)) slots_[slot] = kEmptySlot;

  constexpr int kMaxEvictions = 500;
  for (int i = 0; i < kMaxEvictions; ++i) {
    std::swap(entry, slots_[slot]);
    if (entry == kEmptySlot) return;
    const auto [first, second] = view().slots_of(key_in(entry));
    slot = slot == first ? second : first;
  }

  // A cycle: start again with another hash and more room.
  if (slots_.size() >= kMaxSlots) fail("the merges do not fit a hash table; check the file");
  const Buffer<std::uint64_t> old = std::move(slots_);
  multiplier_ *= 0xD1342543DE82EF95;
  clear_slots(2 * old.size());
  for (const std::uint64_t moved : old) {
    if (moved != kEmptySlot) insert(moved);
  }
  insert(entry);
}

void MergeTable::clear_slots(std::size_t count) {
  slots_ = Buffer<std::uint64_t>(count);
  std::ranges::fill(slots_, kEmptySlot);
  shift_ = 64 - std::countr_zero(count);
}

}  // namespace tessera
