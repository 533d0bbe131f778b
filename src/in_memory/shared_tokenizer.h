// A tokenizer for a program's own texts: loaded once, and called from any number of threads.
//
// Its encoders' caches last from call to call. Threads last for one call and nothing is locked, so a child
// of fork() can go on using it.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "corpus/tokenize_corpus.h"

namespace tessera {

// The ids of text i are ids[offsets[i]] up to ids[offsets[i + 1]].
struct FlatIds {
  Buffer<TokenId> ids;
  Buffer<std::uint64_t> offsets;
  Buffer<std::uint8_t> trained;  // of conversations, one for each id
};

class SharedTokenizer final : public Tokenizer {
 public:
  // `log` must outlive it.
  SharedTokenizer(const TokenizerOptions& options, const BosEosOptions& bos_eos, Log& log);
  ~SharedTokenizer() override;

  const Vocabulary& vocabulary() const override { return inner_->vocabulary(); }
  std::size_t last_cut(std::string_view window) const override { return inner_->last_cut(window); }

  // Lends an encoder, which comes back when the result is destroyed.
  std::unique_ptr<Encoder> make_encoder() const override;

  const TokenizerOptions& options() const { return options_; }
  const BosEos& bos_eos() const { return bos_eos_; }

  // On the calling thread. Texts may be any bytes.
  Buffer<TokenId> encode(std::string_view text, Progress& progress) const;

  // On at most `threads` threads, where 0 means all cores.
  FlatIds encode_batch(std::span<const std::string_view> texts, std::size_t threads,
                       Progress& progress) const;

  // The same for JSON records, each of which is a conversation.
  FlatIds encode_chats(std::span<const std::string_view> records, const chat::Options& chat,
                       std::size_t threads, Progress& progress) const;

  // Hands over the text's tokens in order, with their spans.
  void locate(std::string_view text, Progress& progress,
              const std::function<void(const TokenBatch&)>& take) const;

  template <class Id>
  Buffer<char> decode(std::span<const Id> ids, bool skip_special) const {
    Buffer<TokenId> known(ids.size());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (!vocabulary().contains(ids[i])) {
        fail("decode: position {}: the id {} is not in the vocabulary of {} tokens; {}", i, ids[i],
             vocabulary().size(),
             std::cmp_less(ids[i], 0) ? "leave out padding and ignored labels" : "check the tokenizer");
      }
      known[i] = static_cast<TokenId>(ids[i]);
    }
    Buffer<char> text;
    vocabulary().decode(known, text, true, skip_special);
    return text;
  }

 private:
  class Loan;

  bool is_first_with_unknown(std::span<const TokenId> ids) const;
  const SharedTokenizer& with_special() const;
  FlatIds encode_all(const InputOptions& input, TokenizeSettings settings, std::size_t threads,
                     Progress& progress) const;

  TokenizerOptions options_;
  std::unique_ptr<Tokenizer> inner_;
  BosEos bos_eos_;
  Log& log_;
  mutable std::array<std::atomic<Encoder*>, kMaxThreads> idle_{};  // owned, or null
  mutable std::atomic<SharedTokenizer*> with_special_{nullptr};    // the same
  mutable std::atomic<bool> has_warned_of_unknown_{false};
};

}  // namespace tessera
