// The tokenizer that a model is evaluated with: its own, or one that the user names.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "model/model.h"
#include "tokenize/load.h"

namespace tessera::eval {

// For a model that has no tokenizer: each token shows as its id.
constexpr std::size_t kMaxNamelessTokens = 1 << 24;
Vocabulary nameless_vocabulary(std::size_t size);

class ModelTokenizer {
 public:
  // Without a name in `options` it is the model's own, if there is one. Fails unless it suits the model.
  ModelTokenizer(const ModelInfo& model, TokenizerOptions options, Log& log);

  // Null for a model that has none, which can evaluate only token files.
  const Tokenizer* get() const { return tokenizer_.get(); }
  const Vocabulary& vocabulary() const { return tokenizer_ ? tokenizer_->vocabulary() : nameless_; }
  const TokenizerOptions& options() const { return options_; }
  bool is_named() const { return is_named_; }

  // From now on it fails on a text to which the baseline's tokenizer gives other ids.
  void check_against(std::unique_ptr<Tokenizer> baseline, const std::string& name);
  bool is_checked() const { return is_checked_; }

 private:
  TokenizerOptions options_;
  bool is_named_;
  bool is_checked_ = false;
  std::unique_ptr<Tokenizer> tokenizer_;
  Vocabulary nameless_;
};

// The name of the tokenizer that lies beside the model, or nothing.
std::string own_tokenizer(const ModelInfo& model);

// Fails if the model's own tokenizer has other ordinary tokens than the one that `named` describes.
void require_same_tokens(const ModelInfo& model, const ModelTokenizer& named);

}  // namespace tessera::eval
