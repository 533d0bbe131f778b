// The cache of pieces that are too long to be their own key: words in Cyrillic or Greek, rules, deep indents.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// Records are appended to a log, and a hash table points into it. A full log is simply started again.
class LongCache {
 public:
  static constexpr std::size_t kMaxBytes = 256;

  // For pieces of 16 bytes or more.
  static std::uint64_t hash(std::string_view piece) {
    const auto mix = [&](std::uint64_t seed, std::size_t at) {
      std::uint64_t words[2];
      std::memcpy(words, piece.data() + at, sizeof words);
      const auto product = static_cast<__uint128_t>(words[0] ^ seed) * (words[1] ^ 0xD1342543DE82EF95);
      return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
    };
    std::uint64_t seed = mix(piece.size() * 0x9E3779B97F4A7C15, 0);
    for (std::size_t at = 16; at + 16 < piece.size(); at += 16) seed = mix(seed, at);
    return mix(seed, piece.size() - 16);
  }

  // A look-up is two dependent cache misses; these start them, one pass apart.
  void prefetch_slot(std::uint64_t hash) const { __builtin_prefetch(&slot_of(hash)); }
  void prefetch_record(std::uint64_t hash) const { __builtin_prefetch(log_.data() + slot_of(hash).start); }

  // Empty if the piece is not known. The ids hold until the next insert().
  std::span<const TokenId> find(std::uint64_t hash, std::string_view piece) const {
    const Slot& slot = slot_of(hash);
    if (slot.check != static_cast<std::uint16_t>(hash) || slot.size != piece.size() - 1) return {};
    const std::uint32_t* record = log_.data() + slot.start;
    if (std::memcmp(record, piece.data(), piece.size()) != 0) return {};
    return {record + words_for(piece), slot.count + std::size_t{1}};
  }

  void insert(std::uint64_t hash, std::string_view piece, std::span<const TokenId> ids) {
    if (ids.empty() || ids.size() > kMaxBytes) return;
    const std::size_t words = words_for(piece) + ids.size();
    if (log_.size() + words > kWordsPerSlot << bits_) start_again(std::min(bits_ + 4, max_bits_));
    slot_of(hash) = {static_cast<std::uint32_t>(log_.size()), static_cast<std::uint16_t>(hash),
                     static_cast<std::uint8_t>(piece.size() - 1), static_cast<std::uint8_t>(ids.size() - 1)};
    std::uint32_t* record = log_.room(words);
    std::memcpy(record, piece.data(), piece.size());
    std::memcpy(record + words_for(piece), ids.data(), ids.size_bytes());
    log_.set_end(record + words);
  }

  // For a cache that has a shared one behind it.
  void stay_small() { max_bits_ = kSmallBits; }

  LongCache() { start_again(kFirstBits); }

 private:
  static constexpr int kFirstBits = 10;
  static constexpr int kSmallBits = 14;
  static constexpr int kMaxBits = 18;
  static constexpr std::size_t kWordsPerSlot = 12;

  // A record is the piece's bytes, then its ids. Size and count are stored less one.
  struct Slot {
    std::uint32_t start;
    std::uint16_t check;
    std::uint8_t size, count;
  };

  static std::size_t words_for(std::string_view piece) { return (piece.size() + 3) / 4; }
  Slot& slot_of(std::uint64_t hash) const { return slots_.as<Slot>()[hash >> (64 - bits_)]; }

  [[gnu::noinline]] void start_again(int bits) {
    bits_ = bits;
    slots_ = Memory(sizeof(Slot) << bits, Memory::Fill::zeros);
    log_.clear();
    log_.room(kWordsPerSlot << bits);
  }

  int bits_ = 0;
  int max_bits_ = kMaxBits;
  Memory slots_;
  Buffer<std::uint32_t> log_;
};

}  // namespace tessera
