// The ids of the pieces that the encoder's hot loop did not find: from the slower caches, or else the model.
#pragma once

#include <array>

#include "tokenize/cache/long_cache.h"
#include "tokenize/cache/short_cache.h"
#include "tokenize/piece_model.h"

namespace tessera {

struct Miss {
  const char* start;
  std::uint32_t size;
  std::uint32_t position;  // among the ids of the hits

  std::string_view piece() const { return {start, size}; }
};

template <class Id, std::size_t kMaxMisses>
class MissSolver {
 public:
  MissSolver(PieceEncoder& model, ShortCache<Id>& short_cache) : model_(model), short_cache_(short_cache) {}

  void solve(std::span<const Miss> misses) {
    look_up(misses);
    const PieceIds& encoded = model_.encode({unknown_pieces_.data(), unknown_count_});
    for (std::size_t i = 0; i < unknown_count_; ++i) answers_[unknown_[i]].ids = encoded[i];
  }

  // 16 more ids may be read after them. They hold until remember().
  std::span<const TokenId> ids_of(std::size_t miss) const { return answers_[miss].ids; }

  // Caches what solve() had to ask the model.
  void remember() {
    for (std::size_t i = 0; i < unknown_count_; ++i) {
      const std::string_view piece = unknown_pieces_[i];
      const Answer& answer = answers_[unknown_[i]];
      if (is_short(piece)) {
        short_cache_.insert(PieceKey::of(piece.data(), piece.size()), answer.ids);
      } else if (piece.size() <= LongCache::kMaxBytes) {
        long_cache_.insert(answer.long_hash, piece, answer.ids);
      }
    }
  }

 private:
  struct Answer {
    std::span<const TokenId> ids;
    std::uint64_t long_hash;
    std::array<TokenId, ShortCache<Id>::kLanes> copied;
  };

  static bool is_short(std::string_view piece) { return piece.size() <= PieceKey::kMaxBytes; }

  // Answers what the slower places know, and lists the rest as unknown.
  void look_up(std::span<const Miss> misses) {
    std::array<std::uint16_t, kMaxMisses> shorts, longs;
    std::size_t short_count = 0, long_count = 0;
    for (std::size_t i = 0; i < misses.size(); ++i) {
      const bool fits = is_short(misses[i].piece());
      shorts[short_count] = longs[long_count] = i;
      short_count += fits;
      long_count += !fits;
    }
    unknown_count_ = 0;
    for (const std::size_t i : std::span(longs.data(), long_count)) {
      answers_[i].long_hash = LongCache::hash(misses[i].piece().substr(0, LongCache::kMaxBytes));
      long_cache_.prefetch_slot(answers_[i].long_hash);
    }
    for (const std::size_t i : std::span(shorts.data(), short_count)) {
      if (const auto* entry = short_cache_.find(PieceKey::of(misses[i].start, misses[i].size))) {
        answers_[i].copied = entry->wide_ids();
        answers_[i].ids = {answers_[i].copied.data(), entry->count()};
      } else {
        add_unknown(i, misses[i].piece());
      }
    }
    for (const std::size_t i : std::span(longs.data(), long_count))
      long_cache_.prefetch_record(answers_[i].long_hash);
    for (const std::size_t i : std::span(longs.data(), long_count)) {
      answers_[i].ids = long_cache_.find(answers_[i].long_hash, misses[i].piece());
      if (answers_[i].ids.empty()) add_unknown(i, misses[i].piece());
    }
  }

  void add_unknown(std::size_t miss, std::string_view piece) {
    unknown_[unknown_count_] = miss;
    unknown_pieces_[unknown_count_++] = piece;
  }

  PieceEncoder& model_;
  ShortCache<Id>& short_cache_;
  LongCache long_cache_;

  std::array<Answer, kMaxMisses + 2> answers_;  // two more, for reading past the last
  std::size_t unknown_count_ = 0;
  std::array<std::uint16_t, kMaxMisses> unknown_;
  std::array<std::string_view, kMaxMisses> unknown_pieces_;
};

}  // namespace tessera
