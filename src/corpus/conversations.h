// From rendered conversations to ids, with a mark on each that says whether it is trained.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "chat/chat.h"
#include "corpus/token_batch.h"
#include "records/corpus.h"
#include "tokenize/load.h"

namespace tessera {

// A tokenizer with its chat template, shared by the threads of a run. A run over plain text pays for neither
// the template nor the second tokenizer.
class Conversations {
 public:
  // `tokenizer` was loaded with `named`, and must outlive this. A caller that makes many runs can keep
  // `with_special`, the same tokenizer with special tokens allowed, which is otherwise loaded when needed.
  Conversations(const chat::Options& options, TokenizerOptions named, const Tokenizer& tokenizer,
                const Tokenizer* with_special = nullptr);

  const chat::Format& format() const { return format_; }

  // After the run. Says how many conversations have nothing to train on, and if an option met none.
  void finish(const InputOptions& input, Log& log) const;

 private:
  friend class ConversationEncoder;

  // The same tokenizer, but one that turns the text of a special token into its id.
  const Tokenizer& with_special() const;

  TokenizerOptions named_;
  const Tokenizer& tokenizer_;
  bool trains_all_;
  chat::Format format_;
  mutable std::atomic<std::uint64_t> encoded_{0}, plain_{0}, untrained_{0};
  mutable std::mutex loading_;
  mutable const Tokenizer* with_special_;
  mutable std::unique_ptr<Tokenizer> loaded_;
};

// The files that a template would be read from.
std::vector<std::string> template_files(const InputOptions& input, const TokenizerOptions& named);

// With those of the corpus and the tokenizer: all that a run over text reads, and no output may replace.
std::vector<std::string> files_read_for(const Corpus& corpus, const TokenizerOptions& named);

// The day that the run's template would write, on which its shards must agree. Empty if it writes none, or if
// the input does not begin with a conversation.
std::string template_date(const InputOptions& input, const TokenizerOptions& named);

// One for each thread.
class ConversationEncoder {
 public:
  // `for_text` is the thread's encoder of plain documents.
  ConversationEncoder(const Conversations& conversations, Encoder& for_text);

  // Adds the tokens of `bos_eos` unless the template wrote them. The results last until the next call.
  void encode(const chat::Rendered& rendered, BosEos bos_eos);

  std::span<const TokenId> ids() const { return ids_; }
  std::span<const TextSpan> spans() const { return spans_; }
  std::span<const std::uint8_t> trained() const { return trained_; }

 private:
  void encode_templated(const chat::Rendered& rendered);
  void encode_completion(PaddedText text);
  // The first and the end of the tokens that have a byte in `range`.
  std::pair<std::size_t, std::size_t> tokens_in(chat::Range range, std::string_view text) const;
  void add(TokenId id, std::size_t start, std::size_t end);
  bool is_special(TokenId id) const { return vocabulary_.kind(id) == TokenKind::special; }
  bool ends_with(TokenId eos) const;

  const Conversations& conversations_;
  const Vocabulary& vocabulary_;
  Encoder& for_text_;
  std::unique_ptr<Encoder> with_special_;
  Buffer<TokenId> ids_;
  Buffer<TextSpan> spans_;
  Buffer<std::uint8_t> trained_;
};

}  // namespace tessera
