#include "tessera/tokenizer.h"

#include "api/boundary.h"
#include "api/options.h"
#include "in_memory/shared_tokenizer.h"

namespace tessera::v1 {

class Tokenizer::State {
 public:
  explicit State(const tessera::TokenizerOptions& options) : tokenizer(options, {}, Log::silent()) {}

  SharedTokenizer tokenizer;
  Progress silent;
};

Tokenizer::Tokenizer(const std::string& name, const TokenizerOptions& options) {
  // Most likely an unset variable, which must not pass for the default.
  if (name.empty()) fail("the tokenizer's name is empty; give gpt2, a path or a hub name");
  state_ = as_library_call([&] { return std::make_shared<State>(engine_options(name, options)); });
}

std::vector<TokenId> Tokenizer::encode(std::string_view text) const {
  if (text.size() > kMaxUncutBytes) {
    fail("encode: {} bytes are over the limit of {} MiB; give one document at a time", text.size(),
         kMaxUncutBytes >> 20);
  }
  const auto ids = as_library_call([&] { return state_->tokenizer.encode(text, state_->silent); });
  return {ids.begin(), ids.end()};
}

EncodedBatch Tokenizer::encode_batch(std::span<const std::string_view> texts,
                                     const BatchOptions& options) const {
  const FlatIds flat =
      as_library_call([&] { return state_->tokenizer.encode_batch(texts, options.threads, state_->silent); });
  return {{flat.ids.begin(), flat.ids.end()}, {flat.offsets.begin(), flat.offsets.end()}};
}

std::string Tokenizer::decode(std::span<const TokenId> ids, const DecodeOptions& options) const {
  const Buffer<char> text = state_->tokenizer.decode(ids, options.skip_special);
  return {text.begin(), text.end()};
}

std::size_t Tokenizer::vocab_size() const { return state_->tokenizer.vocabulary().size(); }

std::optional<TokenId> Tokenizer::bos_id() const { return state_->tokenizer.vocabulary().bos; }

std::optional<TokenId> Tokenizer::eos_id() const { return state_->tokenizer.vocabulary().eos; }

}  // namespace tessera::v1
