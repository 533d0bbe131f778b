// The hot path: batches of pieces in, ids out.
//
// Each slow step waits until there is enough of it to overlap, even across texts. One pass makes each piece's
// key and prefetches its cache line. A few hundred pieces later, a second copies the ids of the hits to a
// staging area and notes the misses. The model solves these together, and they are spliced in.
#include "base/simd.h"
#include "tokenize/cache/misses.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenize/cache/encoder.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Writes all the lanes of an entry, whatever its count: that is cheaper than a branch.
template <class Id, std::size_t lanes>
HWY_INLINE void write_ids(const std::array<Id, lanes>& ids, TokenId* out) {
  const hn::CappedTag<TokenId, lanes> d;
  for (std::size_t i = 0; i < lanes; i += hn::Lanes(d)) {
    if constexpr (sizeof(Id) == 2) {
      hn::StoreU(hn::PromoteTo(d, hn::LoadU(hn::Rebind<Id, decltype(d)>(), &ids[i])), d, out + i);
    } else {
      hn::StoreU(hn::And(hn::LoadU(d, &ids[i]), hn::Set(d, 0xFFFFFF)), d, out + i);
    }
  }
}

// Copies in steps of 16 ids, into and out of the padding.
HWY_INLINE TokenId* copy_ids(const TokenId* from, std::size_t count, TokenId* out) {
  const hn::CappedTag<TokenId, 16> d;
  std::size_t done = 0;
  do {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 16; i += hn::Lanes(d))
      hn::StoreU(hn::LoadU(d, from + done + i), d, out + done + i);
    done += 16;
  } while (done < count);
  return out + count;
}

template <class Id>
class CachedEncoder final : public Encoder, private PieceSink {
 public:
  CachedEncoder(const Splitter& splitter, std::unique_ptr<PieceEncoder> model, SharedCache& shared_cache)
      : splitter_(splitter), model_(std::move(model)), solver_(*model_, short_cache_, shared_cache) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart) override {
    ids_ = &ids;
    spans_ = spans;
    ends_ = ends;
    queued_count_ = run_count_ = staged_count_ = miss_count_ = 0;
    text_ends_.clear();
    for (const PaddedText text : texts) {
      text_ = text.data();
      splitter_.split(text, *this);
      if (run_count_ == 0) runs_[run_count_++] = {};
      ++runs_[run_count_ - 1].texts_ended;
    }
    stage_queued();
    flush();
  }

 private:
  using Cache = ShortCache<Id>;
  static constexpr std::size_t kEnoughQueued = 128;
  static constexpr std::size_t kMaxQueued = kEnoughQueued + kBatchPieces + 1;
  static constexpr std::size_t kEnoughMisses = 128;
  static constexpr std::size_t kMaxMisses = kEnoughMisses + kMaxQueued;
  static constexpr std::size_t kEnoughStaged = 4096;

  // Queued pieces that lie end to end in one text.
  struct Run {
    const char* text;
    std::uint32_t first, count;  // in the queue
    std::size_t texts_ended;     // after them
  };

  // How much was staged and missed when a text ended.
  struct TextEnd {
    std::uint32_t position, misses;
  };

  void take(std::span<const std::uint32_t> bounds) override {
    const std::size_t first_id = ids_->size();
    enqueue(bounds.data(), bounds.size() - 1);
    if (spans_ == nullptr && queued_count_ < kEnoughQueued) return;
    stage_queued();
    if (spans_ != nullptr || miss_count_ >= kEnoughMisses || staged_count_ >= kEnoughStaged) flush();
    if (spans_ != nullptr) model_->locate(text_, bounds, {ids_->begin() + first_id, ids_->end()}, *spans_);
  }

  void enqueue(const std::uint32_t* bounds, std::uint32_t count) {
    const char* const text = text_;
    PieceKey* const keys = &keys_[queued_count_];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      keys[i] = PieceKey::of(text + bounds[i], PieceKey::capped(bounds[i + 1] - bounds[i]));
    }
    std::copy_n(bounds, count + 1, &bounds_[queued_count_ + run_count_]);
    runs_[run_count_++] = {text, static_cast<std::uint32_t>(queued_count_), count, 0};
    queued_count_ += count;
  }

  void stage_queued() {
    const typename Cache::Entry* entries[kMaxQueued];
    const typename Cache::View cache = short_cache_.view();
    const std::size_t queued = queued_count_;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < queued; ++i) {
      entries[i] = &cache[keys_[i]].recent;
      __builtin_prefetch(entries[i]);
    }

    std::uint32_t position = staged_count_;
    Miss* miss = &misses_[miss_count_];
    for (std::size_t r = 0; r < run_count_; ++r) {
      const auto [text, first, count, texts_ended] = runs_[r];
      const std::uint32_t* bounds = &bounds_[r];
      const std::size_t end = first + count;
#pragma GCC unroll 4
      for (std::size_t i = first; i < end; ++i) {
        const typename Cache::Entry& entry = *entries[i];
        if (HWY_LIKELY(entry.key == keys_[i])) {
          const std::size_t ids = entry.count();
          write_ids(entry.ids, &staged_[position]);
          position += ids;
        } else {
          *miss++ = {text + bounds[i], bounds[i + 1] - bounds[i], position};
        }
      }
      for (std::size_t i = 0; i < texts_ended; ++i)
        text_ends_.push_back({position, static_cast<std::uint32_t>(miss - misses_.data())});
    }
    staged_count_ = position;
    miss_count_ = miss - misses_.data();
    queued_count_ = run_count_ = 0;
  }

  void flush() {
    if (miss_count_ != 0) solver_.solve({misses_.data(), miss_count_});
    splice();
    if (miss_count_ != 0) solver_.remember();
    staged_count_ = miss_count_ = 0;
  }

  void splice() {
    std::array<std::size_t, kMaxMisses + 1> added;  // by the misses before
    added[0] = 0;
    for (std::size_t i = 0; i < miss_count_; ++i) added[i + 1] = added[i] + solver_.ids_of(i).size();
    for (const TextEnd end : text_ends_) *ends_++ = ids_->size() + end.position + added[end.misses];
    text_ends_.clear();

    TokenId* out = ids_->room(staged_count_ + added[miss_count_]);
    std::size_t done = 0;
    for (std::size_t i = 0; i < miss_count_; ++i) {
      out = copy_ids(&staged_[done], misses_[i].position - done, out);
      out = copy_ids(solver_.ids_of(i).data(), solver_.ids_of(i).size(), out);
      done = misses_[i].position;
    }
    ids_->set_end(copy_ids(&staged_[done], staged_count_ - done, out));
  }

  const Splitter& splitter_;
  std::unique_ptr<PieceEncoder> model_;
  Cache short_cache_;
  MissSolver<Id, kMaxMisses> solver_;

  const char* text_ = nullptr;
  Buffer<TokenId>* ids_ = nullptr;
  Buffer<TextSpan>* spans_ = nullptr;
  std::size_t* ends_ = nullptr;

  std::size_t queued_count_ = 0, run_count_ = 0;
  std::array<PieceKey, kMaxQueued> keys_;
  std::array<Run, kEnoughQueued + 1> runs_;
  std::array<std::uint32_t, kMaxQueued + kEnoughQueued + 1> bounds_;  // each run has one more than pieces
  Buffer<TextEnd> text_ends_;

  std::size_t staged_count_ = 0, miss_count_ = 0;
  std::array<TokenId, kEnoughStaged + (kMaxQueued + 4) * Cache::kLanes> staged_;
  std::array<Miss, kMaxMisses> misses_;
};

std::unique_ptr<Encoder> make_cached_encoder(std::size_t vocabulary_size, const Splitter& splitter,
                                             std::unique_ptr<PieceEncoder> model, SharedCache& shared_cache) {
  if (vocabulary_size <= 1 << 16)
    return std::make_unique<CachedEncoder<std::uint16_t>>(splitter, std::move(model), shared_cache);
  return std::make_unique<CachedEncoder<std::uint32_t>>(splitter, std::move(model), shared_cache);
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {
namespace {

class CachedTokenizer final : public Tokenizer {
 public:
  CachedTokenizer(Vocabulary vocabulary, std::unique_ptr<Splitter> splitter,
                  std::unique_ptr<PieceModel> model, CpuLevel level)
      : vocabulary_(std::move(vocabulary)),
        splitter_(std::move(splitter)),
        model_(std::move(model)),
        level_(level) {
    if (const BytePairs* seams = model_->seams()) splitter_->may_divide_except_at(*seams);
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }
  std::unique_ptr<Encoder> make_encoder() const override {
    return TESSERA_KERNEL(level_, make_cached_encoder)(vocabulary_.size(), *splitter_,
                                                       model_->make_encoder(level_), shared_cache_);
  }
  std::size_t last_cut(std::string_view window) const override { return splitter_->last_cut(window); }

 private:
  Vocabulary vocabulary_;
  std::unique_ptr<Splitter> splitter_;
  std::unique_ptr<PieceModel> model_;
  CpuLevel level_;
  mutable SharedCache shared_cache_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_cached_tokenizer(Vocabulary vocabulary, std::unique_ptr<Splitter> splitter,
                                                 std::unique_ptr<PieceModel> model, CpuLevel level) {
  return std::make_unique<CachedTokenizer>(std::move(vocabulary), std::move(splitter), std::move(model),
                                           level);
}

}  // namespace tessera
#endif
