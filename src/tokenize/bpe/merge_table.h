// Which two tokens merge, how early, and into what.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "base/buffer.h"
#include "tokenize/byte_pairs.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// Of two possible merges the lesser priority goes first, and of equal ones the leftmost.
using Priority = std::uint32_t;

struct Merge {
  TokenId left;
  TokenId right;
  TokenId result;
};

class MergeTable {
 public:
  // A pair and its priority share 64 bits.
  static constexpr int kTokenBits = 21;
  static constexpr int kPriorityBits = 22;
  static constexpr TokenId kNoToken = (1U << kTokenBits) - 1;
  static constexpr Priority kNever = (1U << kPriorityBits) - 1;

  MergeTable() = default;

  // Takes the single bytes from `vocabulary`, and makes room for add() to give it `merges`.
  MergeTable(const Vocabulary& vocabulary, std::size_t merges);

  // A table whose priorities are the order of `merges`.
  MergeTable(const Vocabulary& vocabulary, std::span<const Merge> merges);

  // A table in which the result with the greatest score goes first. Results may tie.
  MergeTable(const Vocabulary& vocabulary, std::span<const Merge> merges, std::span<const double> scores);

  // Adds merges whose priorities are their results' ids, as in a rank file.
  void add(const Vocabulary& vocabulary, std::span<const Merge> merges);

  // kNoToken where the vocabulary lacks the byte.
  TokenId token_of(char byte) const { return bytes_.tokens[static_cast<std::uint8_t>(byte)]; }
  bool has_all_bytes() const { return bytes_.complete; }

  // Cuckoo hashing: a pair is in one of two slots. XOR leaves the bare priority of a slot that holds it, and
  // more than kNever of any other, so a look-up has no branch and many can be in flight at once.
  struct Probe {
    std::uint64_t key;
    const std::uint64_t *first, *second;
    Priority priority() const {
      return std::min(std::min(*first ^ key, *second ^ key), std::uint64_t{kNever});
    }
  };

  // A copy that the compiler can keep in registers.
  struct View {
    const std::uint64_t* slots;
    std::uint64_t multiplier;
    std::uint64_t shift;

    std::pair<std::size_t, std::size_t> slots_of(std::uint64_t key) const {
      const std::uint64_t product = key * multiplier;
      return {product >> shift, (product ^ product >> 32) * multiplier >> shift};
    }

    Probe prefetch(std::uint64_t key) const {
      const auto [first, second] = slots_of(key);
      __builtin_prefetch(&slots[first]);
      __builtin_prefetch(&slots[second]);
      return {key, &slots[first], &slots[second]};
    }
  };

  View view() const { return {slots_.data(), multiplier_, shift_}; }

  static std::uint64_t key_of(TokenId left, TokenId right) {
    return (std::uint64_t{left} << kTokenBits | right) << kPriorityBits;
  }

  Priority priority(TokenId left, TokenId right) const {
    return view().prefetch(key_of(left, right)).priority();
  }

  // The same for two bytes of text, without hashing.
  Priority priority(const char* two_bytes) const {
    return byte_pairs_[BytePairs::index(two_bytes[0], two_bytes[1])];
  }

  TokenId result(Priority priority, TokenId left, TokenId right) const {
    if (results_.empty()) return priority;
    return results_[priority] != kNoToken ? results_[priority] : tied_result(left, right);
  }

  // The bytes that meet in some merge. Between any others, the text on each side merges on its own.
  const BytePairs& seams() const { return bytes_.seams; }

  // Calls visit(left, right, priority), in no order.
  template <class Visit>
  void for_each_merge(Visit visit) const {
    for (const std::uint64_t slot : slots_) {
      if (slot == kEmptySlot) continue;
      visit(slot >> (kTokenBits + kPriorityBits), slot >> kPriorityBits & kNoToken, slot & kNever);
    }
  }

  template <class Archive>
  void archive(Archive& each) {
    each(slots_, byte_pairs_, results_, bytes_, multiplier_, shift_);
  }

 private:
  static constexpr std::uint64_t kEmptySlot = ~std::uint64_t{0};

  template <class PriorityOf>
  void add(const Vocabulary& vocabulary, std::span<const Merge> merges, PriorityOf priority_of);
  TokenId tied_result(TokenId left, TokenId right) const;
  void insert(std::uint64_t entry);
  void clear_slots(std::size_t count);

  Buffer<std::uint64_t> slots_;
  Buffer<Priority> byte_pairs_;
  Buffer<TokenId> results_;     // empty where each priority is its result
  Buffer<std::uint64_t> tied_;  // in order: the pairs whose priority has several results, each with its own
  struct alignas(8) {
    std::array<TokenId, 256> tokens;
    BytePairs seams;
    bool complete;
  } bytes_{};
  std::uint64_t multiplier_ = 0x9E3779B97F4A7C15;
  std::uint64_t shift_ = 0;
};

}  // namespace tessera
