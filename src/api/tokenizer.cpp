#include "tessera/tokenizer.h"

#include <mutex>
#include <utility>

#include "api/boundary.h"
#include "tokenize/load.h"

namespace tessera::v1 {

// An Encoder serves one thread at a time, and its caches are worth keeping, so calls borrow one.
class Tokenizer::State {
 public:
  explicit State(const tessera::TokenizerOptions& options) : tokenizer_(load_tokenizer(options)) {}

  const Vocabulary& vocabulary() const { return tokenizer_->vocabulary(); }

  std::unique_ptr<Encoder> borrow() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return tokenizer_->make_encoder();
    std::unique_ptr<Encoder> encoder = std::move(idle_.back());
    idle_.pop_back();
    return encoder;
  }

  void give_back(std::unique_ptr<Encoder> encoder) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(encoder));
  }

 private:
  std::unique_ptr<tessera::Tokenizer> tokenizer_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Encoder>> idle_;
};

Tokenizer::Tokenizer(const std::string& name, const TokenizerOptions& options) {
  // Most likely an unset variable, which must not pass for the default.
  if (name.empty()) fail("the tokenizer's name is empty; give gpt2, a path or a hub name");
  const tessera::TokenizerOptions settings{.name = name,
                                           .pattern = options.pattern,
                                           .dict = options.dict,
                                           .allow_special = options.allow_special,
                                           .two_stage = options.two_stage,
                                           .labels = options.labels,
                                           .split = options.split,
                                           .lowercase = options.lowercase,
                                           .skip_two_stage = options.skip_two_stage};
  state_ = as_library_call([&] { return std::make_shared<State>(settings); });
}

std::vector<TokenId> Tokenizer::encode(std::string_view text) const {
  if (text.size() > kMaxUncutBytes) {
    fail("encode: {} bytes are over the limit of {} MiB; give one document at a time", text.size(),
         kMaxUncutBytes >> 20);
  }
  return as_library_call([&] {
    std::unique_ptr<Encoder> encoder = state_->borrow();
    Buffer<tessera::TokenId> ids;
    encoder->encode(Buffer<char>(text), ids, nullptr);
    state_->give_back(std::move(encoder));  // but not one that threw halfway
    return std::vector<TokenId>(ids.begin(), ids.end());
  });
}

std::string Tokenizer::decode(std::span<const TokenId> ids, const DecodeOptions& options) const {
  const Vocabulary& vocabulary = state_->vocabulary();
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (vocabulary.contains(ids[i])) continue;
    fail("decode: position {}: the id {} is not in the vocabulary of {} tokens; check the tokenizer", i,
         ids[i], vocabulary.size());
  }
  Buffer<char> text;
  vocabulary.decode({reinterpret_cast<const tessera::TokenId*>(ids.data()), ids.size()}, text, true,
                    options.skip_special);
  return {text.begin(), text.end()};
}

std::size_t Tokenizer::vocab_size() const { return state_->vocabulary().size(); }

std::optional<TokenId> Tokenizer::bos_id() const { return state_->vocabulary().bos; }

std::optional<TokenId> Tokenizer::eos_id() const { return state_->vocabulary().eos; }

}  // namespace tessera::v1
