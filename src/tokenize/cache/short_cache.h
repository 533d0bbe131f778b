// The cache that nearly every piece hits: up to 15 bytes, with their ids in the same half cache line.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/memory.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// A short piece is its own key: its bytes, zeros, and its length in the last byte.
struct PieceKey {
  static constexpr std::size_t kMaxBytes = 15;

  using Halves [[gnu::vector_size(16)]] = std::uint64_t;
  Halves halves;

  // Every longer piece gets one key, which no cache holds.
  static std::uint32_t capped(std::uint32_t size) { return std::min<std::uint32_t>(size, kMaxBytes + 1); }

  // Reads 16 bytes.
  static PieceKey of(const char* piece, std::size_t capped_size) {
    struct alignas(32) Shape {
      std::uint8_t kept[16], length[16];
    };
    static constexpr auto kShapes = [] {
      std::array<Shape, kMaxBytes + 2> shapes{};
      for (std::size_t size = 0; size < shapes.size(); ++size) {
        std::fill_n(shapes[size].kept, size <= kMaxBytes ? size : 0, 0xFF);
        shapes[size].length[15] = size;
      }
      return shapes;
    }();
    const Shape& shape = kShapes[capped_size];
    return {(load(piece) & load(shape.kept)) | load(shape.length)};
  }

  std::uint64_t hash() const { return halves[0] * 0x9E3779B97F4A7C15 + halves[1] * 0xD1342543DE82EF95; }
  bool empty() const { return halves[1] == 0; }
  bool operator==(const PieceKey& other) const {
    return ((halves[0] ^ other.halves[0]) | (halves[1] ^ other.halves[1])) == 0;
  }

 private:
  static Halves load(const void* bytes) {
    Halves loaded;
    std::memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
  }
};

// `Id` is as narrow as the vocabulary allows: an entry holds seven 16-bit ids or four 24-bit ones.
template <class Id>
class ShortCache {
 public:
  static constexpr std::size_t kLanes = 16 / sizeof(Id);
  static constexpr std::size_t kMaxIds = sizeof(Id) == 2 ? 7 : 4;

  struct Entry {
    PieceKey key;
    std::array<Id, kLanes> ids;  // the last byte is their count

    std::size_t count() const { return reinterpret_cast<const std::uint8_t*>(ids.data())[15]; }

    // The scalar reference of the encoder's write_ids().
    std::array<TokenId, kLanes> wide_ids() const {
      std::array<TokenId, kLanes> wide;
      for (std::size_t i = 0; i < kLanes; ++i) wide[i] = ids[i] & 0xFFFFFF;
      return wide;
    }
  };

  // One cache line. The hot loop looks at `recent` only.
  struct Set {
    Entry recent, older;
  };

  // A copy that the compiler can keep in registers.
  struct View {
    Set* sets;
    int shift;
    Set& operator[](PieceKey key) const { return sets[key.hash() >> shift]; }
  };

  ShortCache() { allocate(kFirstBits); }

  // For a cache that has a shared one behind it.
  void stay_small() { max_bits_ = kSmallBits; }

  View view() const { return view_; }

  // The second chance of a piece that the hot loop missed.
  const Entry* find(PieceKey key) {
    Set& set = view_[key];
    if (set.older.key == key) std::swap(set.recent, set.older);
    return set.recent.key == key ? &set.recent : nullptr;
  }

  // `ids` must be padded. A piece with too many is not kept: it had few merges, and is quick to do again.
  void insert(PieceKey key, std::span<const TokenId> ids) {
    if (ids.size() > kMaxIds) return;
    Entry entry{key, {}};
    for (std::size_t i = 0; i < kLanes; ++i) entry.ids[i] = static_cast<Id>(ids.data()[i]);
    reinterpret_cast<std::uint8_t*>(entry.ids.data())[15] = ids.size();
    place(entry);
    if (++insertions_ == memory_.size() / sizeof(Set) / 2) grow();
  }

 private:
  // It starts small, so that a short text does not pay for clearing megabytes.
  static constexpr int kFirstBits = 9;
  static constexpr int kSmallBits = 15;
  static constexpr int kMaxBits = 18;

  void place(const Entry& entry) {
    Set& set = view_[entry.key];
    if (set.recent.key != entry.key) set.older = set.recent;
    set.recent = entry;
  }

  void allocate(int bits) {
    memory_ = Memory(sizeof(Set) << bits, Memory::Fill::zeros);
    view_ = {memory_.as<Set>(), 64 - bits};
  }

  [[gnu::noinline]] void grow() {
    const int bits = 64 - view_.shift;
    if (bits >= max_bits_) return;
    const Memory old = std::move(memory_);
    allocate(std::min(bits + 3, max_bits_));
    for (const Set& set : std::span(old.as<Set>(), std::size_t{1} << bits)) {
      if (!set.older.key.empty()) place(set.older);
      if (!set.recent.key.empty()) place(set.recent);
    }
  }

  Memory memory_;
  View view_;
  std::size_t insertions_ = 0;
  int max_bits_ = kMaxBits;
};

}  // namespace tessera
