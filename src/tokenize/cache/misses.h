// The ids of the pieces that the encoder's hot loop did not find: from the slower caches, or else the model.
#pragma once

#include <array>

#include "tokenize/cache/long_cache.h"
#include "tokenize/cache/shared_cache.h"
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
  MissSolver(PieceEncoder& model, ShortCache<Id>& short_cache, SharedCache& shared_cache)
      : model_(model), short_cache_(short_cache), shared_cache_(shared_cache) {
    shared_cache_.join();
  }
  MissSolver(const MissSolver&) = delete;
  MissSolver& operator=(const MissSolver&) = delete;
  ~MissSolver() { shared_cache_.leave(); }

  void solve(std::span<const Miss> misses) {
    look_up(misses);
    if (shared_cache_.is_wanted()) {
      short_cache_.stay_small();
      long_cache_.stay_small();
    }
    if (shared_cache_.is_open()) return ask_other_threads();
    ask_model({unknown_.data(), unknown_count_});
    shared_cache_.count_merged(unknown_count_);
  }

  // 16 more ids may be read after them. They hold until remember().
  std::span<const TokenId> ids_of(std::size_t miss) const { return answers_[miss].ids; }

  // Puts what this thread's caches lacked into them.
  void remember() {
    for (std::size_t i = 0; i < unknown_count_; ++i) {
      const Answer& answer = answers_[unknown_[i]];
      const std::string_view piece = answer.piece;
      if (is_short(piece)) {
        short_cache_.insert(PieceKey::of(piece.data(), piece.size()), answer.ids);
      } else if (piece.size() <= LongCache::kMaxBytes) {
        long_cache_.insert(answer.hash, piece, answer.ids);
      }
    }
  }

 private:
  struct Answer {
    std::span<const TokenId> ids;
    std::uint64_t hash;
    std::string_view piece;
    SharedCache::Record copied;
  };

  static bool is_short(std::string_view piece) { return piece.size() <= PieceKey::kMaxBytes; }

  // Answers what this thread's slower places know, and lists the rest as unknown.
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
      answers_[i].hash = LongCache::hash(misses[i].piece().substr(0, LongCache::kMaxBytes));
      long_cache_.prefetch_slot(answers_[i].hash);
    }
    for (const std::size_t i : std::span(shorts.data(), short_count)) {
      const PieceKey key = PieceKey::of(misses[i].start, misses[i].size);
      if (const auto* entry = short_cache_.find(key)) {
        std::ranges::copy(entry->wide_ids(), answers_[i].copied.begin());
        answers_[i].ids = {answers_[i].copied.data(), entry->count()};
      } else {
        answers_[i].hash = key.hash();
        add_unknown(i, misses[i].piece());
      }
    }
    for (const std::size_t i : std::span(longs.data(), long_count))
      long_cache_.prefetch_record(answers_[i].hash);
    for (const std::size_t i : std::span(longs.data(), long_count)) {
      answers_[i].ids = long_cache_.find(answers_[i].hash, misses[i].piece());
      if (answers_[i].ids.empty()) add_unknown(i, misses[i].piece());
    }
  }

  // Asks the model only for what they have not merged, and tells them the answers.
  void ask_other_threads() {
    const std::span unknown(unknown_.data(), unknown_count_);
    for (const std::size_t i : unknown) shared_cache_.prefetch(answers_[i].hash);
    std::array<std::uint16_t, kMaxMisses> unmerged;
    std::size_t count = 0;
    for (const std::size_t i : unknown) {
      Answer& answer = answers_[i];
      answer.ids = shared_cache_.find(answer.hash, answer.piece, answer.copied);
      unmerged[count] = i;
      count += answer.ids.empty();
    }
    ask_model({unmerged.data(), count});
    for (const std::size_t i : std::span(unmerged.data(), count))
      shared_cache_.insert(answers_[i].hash, answers_[i].piece, answers_[i].ids);
  }

  void ask_model(std::span<const std::uint16_t> misses) {
    for (std::size_t i = 0; i < misses.size(); ++i) asked_[i] = answers_[misses[i]].piece;
    const PieceIds& encoded = model_.encode({asked_.data(), misses.size()});
    for (std::size_t i = 0; i < misses.size(); ++i) answers_[misses[i]].ids = encoded[i];
  }

  void add_unknown(std::size_t miss, std::string_view piece) {
    unknown_[unknown_count_++] = miss;
    answers_[miss].piece = piece;
  }

  PieceEncoder& model_;
  ShortCache<Id>& short_cache_;
  LongCache long_cache_;
  SharedCache& shared_cache_;

  std::array<Answer, kMaxMisses + 2> answers_;  // two more, for reading past the last
  std::size_t unknown_count_ = 0;
  std::array<std::uint16_t, kMaxMisses> unknown_;
  std::array<std::string_view, kMaxMisses> asked_;
};

}  // namespace tessera
