// The tokenizer that a model is evaluated with: its own, or one that the user names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/model.h"
#include "tokenize/load.h"

namespace tessera::eval {

// For a model that has no tokenizer: each token shows as its id.
constexpr std::size_t kMaxNamelessTokens = 1 << 24;
Vocabulary nameless_vocabulary(std::size_t size);

// What messages call a further model of a run, and the one whose tokenizer makes the ids.
struct Role {
  std::string_view theirs;
  std::string_view ours;
  bool operator==(const Role&) const = default;
};
constexpr Role kBaselineRole{"baseline", "model"};
constexpr Role kLaterModelRole{"model", "first model"};

class ModelTokenizer {
 public:
  // Without a name in `options` it is the model's own, if there is one. Fails unless it suits the model.
  ModelTokenizer(const ModelInfo& model, TokenizerOptions options, Log& log);

  // Null for a model that has none, which can evaluate only token files.
  const Tokenizer* get() const { return tokenizer_.get(); }
  const Vocabulary& vocabulary() const { return tokenizer_ ? tokenizer_->vocabulary() : nameless_; }
  const TokenizerOptions& options() const { return options_; }
  bool is_named() const { return is_named_; }

  // From now on it fails on a text to which the other model's own tokenizer gives other ids. Returns that
  // one's vocabulary, or null if there is none or the user named one for all.
  const Vocabulary* share_with(const ModelInfo& other, Role role);
  bool is_checked() const { return tokenizer_ != nullptr && !others_.empty(); }

  // Fails if a later model, alone, would render a conversation in another way. `chat_template` is the one
  // that the user named, if any, and a plain conversation needs none.
  void require_one_template(const std::string& chat_template, bool is_plain) const;

 private:
  TokenizerOptions options_;
  bool is_named_;
  std::map<std::uint64_t, std::unique_ptr<Tokenizer>> others_;  // by a hash of what each is read from
  std::map<std::string, const Vocabulary*> later_models_;       // by the name of the tokenizer
  std::unique_ptr<Tokenizer> tokenizer_;
  Vocabulary nameless_;
};

// The name of the tokenizer that lies beside the model, or nothing.
std::string own_tokenizer(const ModelInfo& model);

// Fails if the model's own tokenizer has other ordinary tokens than the one that `named` describes.
void require_same_tokens(const ModelInfo& model, const ModelTokenizer& named);

}  // namespace tessera::eval
