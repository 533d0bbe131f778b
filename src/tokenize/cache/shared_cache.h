// The cache behind those of the threads, so that a piece is merged once and not once by each of them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/memory.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// A piece and its ids share one cache line, and a newer piece takes its place. Each line is a sequence lock
// that nobody waits for: a reader who meets a writer has a miss, and a second writer gives up.
class SharedCache {
 public:
  // The piece's bytes, and from the next multiple of four on, its ids.
  static constexpr std::size_t kRecordWords = 14;
  using Record = std::array<TokenId, kRecordWords>;

  // Each thread that has caches of its own says so.
  void join() { ++threads_; }
  void leave() { --threads_; }

  // With fewer threads, a further place to look costs more than the merges that it saves.
  bool is_wanted() const { return threads_ >= kLeastThreads; }
  // It stays open once it is.
  bool is_open() const { return lines_.load(std::memory_order_acquire) != nullptr; }

  // Until it is open, threads tell it how many pieces they merge, so a short text never pays for the table.
  void count_merged(std::size_t pieces) {
    const std::size_t threads = threads_;
    if (threads < kLeastThreads) return;
    const std::size_t before = merged_.fetch_add(pieces);
    if (before < kLeastMerged && before + pieces >= kLeastMerged) open(threads);
  }

  // The rest is for an open cache, and for padded pieces.
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&line_of(hash)); }

  // The ids lie in `copy`. Empty if the piece is not known.
  std::span<const TokenId> find(std::uint64_t hash, std::string_view piece, Record& copy) const {
    const Line& line = line_of(hash);
    const std::uint64_t header = line.header.load(std::memory_order_acquire);
    if (!fits(piece, 1) || (header & (kBusy | kLabelMask)) != label_of(hash, piece)) return {};
#pragma GCC unroll 7
    for (std::size_t i = 0; i < line.record.size(); ++i) {
      const std::uint64_t word = line.record[i].load(std::memory_order_acquire);
      std::memcpy(&copy[2 * i], &word, sizeof word);
    }
    if (line.header.load(std::memory_order_relaxed) != header) return {};
    if (std::memcmp(copy.data(), piece.data(), piece.size()) != 0) return {};
    return {&copy[words_for(piece)], (header & kCountMask) >> kCountShift};
  }

  // `ids` must be padded too.
  void insert(std::uint64_t hash, std::string_view piece, std::span<const TokenId> ids) {
    if (!fits(piece, ids.size())) return;
    std::array<TokenId, 2 * kRecordWords> record;
    std::memcpy(record.data(), piece.data(), sizeof(Record));
    std::memcpy(&record[words_for(piece)], ids.data(), sizeof(Record));
    Line& line = line_of(hash);
    std::uint64_t header = line.header.load(std::memory_order_relaxed);
    if ((header & kBusy) != 0 ||
        !line.header.compare_exchange_strong(header, header | kBusy, std::memory_order_acquire))
      return;
#pragma GCC unroll 7
    for (std::size_t i = 0; i < line.record.size(); ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, &record[2 * i], sizeof word);
      line.record[i].store(word, std::memory_order_release);
    }
    const std::uint64_t version = (header & ~(kBusy - 1)) + 2 * kBusy;
    line.header.store(version | ids.size() << kCountShift | label_of(hash, piece), std::memory_order_release);
  }

 private:
  static constexpr std::size_t kLeastThreads = 8;
  static constexpr std::size_t kLeastMerged = 1 << 16;
  static constexpr std::size_t kLinesPerThread = 1 << 17;
  static constexpr std::size_t kMaxLines = 1 << 21;

  // From its lowest bit, a header has the piece's size, a byte of its hash, the count of ids, and a version
  // that is odd during a write.
  static constexpr std::uint64_t kLabelMask = 0xFFFF;
  static constexpr int kCountShift = 16;
  static constexpr std::uint64_t kCountMask = 0xF << kCountShift;
  static constexpr std::uint64_t kBusy = 1 << 20;

  struct Line {
    std::atomic<std::uint64_t> header;
    std::array<std::atomic<std::uint64_t>, sizeof(Record) / 8> record;
  };

  static std::size_t words_for(std::string_view piece) { return (piece.size() + 3) / 4; }
  static bool fits(std::string_view piece, std::size_t ids) { return words_for(piece) + ids <= kRecordWords; }
  static std::uint64_t label_of(std::uint64_t hash, std::string_view piece) {
    return (hash >> 24 & 0xFF00) | piece.size();
  }
  Line& line_of(std::uint64_t hash) const { return lines_.load(std::memory_order_relaxed)[hash >> shift_]; }

  [[gnu::noinline]] void open(std::size_t threads) {
    const std::size_t count = std::min(std::bit_floor(threads) * kLinesPerThread, kMaxLines);
    memory_ = Memory(count * sizeof(Line), Memory::Fill::zeros);
    // A page that is read before it is written faults twice, and the second fault interrupts every thread.
    constexpr std::size_t kLinesPerPage = 64;
    for (std::size_t i = 0; i < count; i += kLinesPerPage) memory_.as<Line>()[i].header = 0;
    shift_ = 64 - std::countr_zero(count);
    lines_.store(memory_.as<Line>(), std::memory_order_release);
  }

  std::atomic<Line*> lines_ = nullptr;
  int shift_ = 0;
  Memory memory_;
  std::atomic<std::size_t> threads_ = 0, merged_ = 0;
};

}  // namespace tessera
