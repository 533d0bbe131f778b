#include "eval/model_tokenizer.h"

#include <utility>

#include "base/error.h"
#include "eval/baseline/agreeing_tokenizer.h"
#include "token_files/token_origin.h"

namespace tessera::eval {

Vocabulary nameless_vocabulary(std::size_t size) {
  Vocabulary vocabulary;
  for (TokenId id = 0; id < size; ++id) vocabulary.set(id, fmt::format("<{}>", id), TokenKind::special);
  return vocabulary;
}

ModelTokenizer::ModelTokenizer(const ModelInfo& model, TokenizerOptions options, Log& log)
    : options_(std::move(options)), is_named_(!options_.name.empty()) {
  if (!is_named_) options_.name = own_tokenizer(model);
  if (options_.name.empty()) {
    nameless_ = nameless_vocabulary(model.vocabulary);
    return;
  }
  tokenizer_ = load_tokenizer(options_, log);
  // A few more are tokens that were added later, and the plan refuses them where they occur.
  constexpr std::size_t kMaxAddedTokens = 4096;
  if (vocabulary().size() > model.vocabulary + kMaxAddedTokens) {
    fail("{}: the tokenizer has {} tokens, and the model only {}; give {} the one that it was trained with",
         options_.name, vocabulary().size(), model.vocabulary, setting("tokenizer"));
  }
  if (is_named_) require_same_tokens(model, *this);
}

void ModelTokenizer::check_against(std::unique_ptr<Tokenizer> baseline, const std::string& name) {
  is_checked_ = tokenizer_ != nullptr;
  if (is_checked_) tokenizer_ = make_agreeing_tokenizer(std::move(tokenizer_), std::move(baseline), name);
}

// A folder called gpt2 must not be taken for the built-in tokenizer.
std::string own_tokenizer(const ModelInfo& model) {
  for (const std::string& path : model.tokenizer_homes) {
    if (!tokenizer_files_in(path).empty()) return is_builtin_tokenizer(path) ? "./" + path : path;
  }
  return {};
}

void require_same_tokens(const ModelInfo& model, const ModelTokenizer& named) {
  TokenizerOptions options = named.options();
  options.name = own_tokenizer(model);
  if (options.name.empty()) return;
  std::unique_ptr<Tokenizer> own;
  try {
    own = load_tokenizer(options);
  } catch (const Error&) {
    return;  // that may be why another was named
  }
  if (vocabulary_fingerprint(own->vocabulary()) == vocabulary_fingerprint(named.vocabulary())) return;
  fail("{}: the vocabularies of this model and of the tokenizer {} differ; leave out {}", model.path,
       named.options().name, setting("tokenizer"));
}

}  // namespace tessera::eval
