#include "eval/model_tokenizer.h"

#include <filesystem>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "chat/template_files.h"
#include "eval/baseline/agreeing_tokenizer.h"
#include "tensor/gguf.h"
#include "token_files/token_origin.h"

namespace tessera::eval {
namespace {

// All but what quantizing or splitting the file changes.
std::uint64_t hash_of_metadata(const GgufFile& file, std::uint64_t hash) {
  for (const auto& [key, value] : file.metadata()) {
    if (key == "general.file_type" || key.starts_with("quantize.") || key.starts_with("split.")) continue;
    const auto bytes_of = []<class T>(const T& each) {
      if constexpr (std::is_same_v<T, GgufFile::List>) {
        return each.bytes;
      } else if constexpr (std::is_same_v<T, std::string_view>) {
        return each;
      } else {
        return as_bytes(std::span(&each, 1));
      }
    };
    hash = stable_hash(std::visit(bytes_of, value), stable_hash(key, hash));
  }
  return hash;
}

// The quantized copies of a model have one tokenizer, which is then loaded once.
std::uint64_t hash_of_tokenizer(const std::string& name) {
  std::uint64_t hash = 0;
  for (const std::string& path : files_of_tokenizer(name)) {
    const MappedFile file(path);
    hash =
        looks_like_gguf(file.bytes())
            ? hash_of_metadata(GgufFile(path, file.bytes()), hash)
            : stable_hash(file.bytes(), stable_hash(std::filesystem::path(path).filename().native(), hash));
  }
  return hash;
}

// The tokenizer's templates, and the text of each special token that they name.
std::map<std::string, std::string> template_of(const std::string& name, const Vocabulary& vocabulary) {
  chat::TemplateFiles files = chat::read_tokenizer_templates(name);
  if (vocabulary.named_bos) files.tokens.emplace("bos_token", vocabulary.bytes(*vocabulary.named_bos));
  if (vocabulary.eos) files.tokens.emplace("eos_token", vocabulary.bytes(*vocabulary.eos));
  std::map<std::string, std::string> used;
  for (const auto& [kind, source] : files.templates) {
    used[kind] = source.text;
    for (const auto& [token, text] : files.tokens) {
      if (source.text.find(token) != std::string::npos) used[token] = text;
    }
  }
  return used;
}

}  // namespace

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

const Vocabulary* ModelTokenizer::share_with(const ModelInfo& other, Role role) {
  // A tokenizer is often named for one model's sake alone, and must not hide that the other is unrelated.
  if (is_named_) require_same_tokens(other, *this);
  TokenizerOptions options = options_;
  options.name = is_named_ ? "" : own_tokenizer(other);
  if (options.name.empty()) return nullptr;

  const std::uint64_t hash = hash_of_tokenizer(options.name);
  const bool is_ours = tokenizer_ != nullptr && hash == hash_of_tokenizer(options_.name);
  if (!is_ours && !others_.contains(hash)) {
    const Tokenizer& theirs = *others_.emplace(hash, load_tokenizer(options)).first->second;
    const std::string complaint = fmt::format(
        "{}: the {}'s tokenizer gives this text other ids than the {}'s; name one for both with {}, or "
        "compare "
        "the bits_per_byte of two runs",
        other.path, role.theirs, role.ours, setting("tokenizer"));
    if (tokenizer_) tokenizer_ = make_agreeing_tokenizer(std::move(tokenizer_), theirs, complaint);
  }
  const Vocabulary* own = is_ours ? &vocabulary() : &others_.at(hash)->vocabulary();
  if (role == kLaterModelRole) later_models_[options.name] = own;
  return own;
}

void ModelTokenizer::require_one_template(const std::string& chat_template, bool is_plain) const {
  const Vocabulary& ours = vocabulary();
  for (const auto& [name, theirs] : later_models_) {
    const bool agrees = is_plain ? ours.eos == theirs->eos
                        : chat_template.empty()
                            ? template_of(options_.name, ours) == template_of(name, *theirs)
                            : ours.eos == theirs->eos && ours.named_bos == theirs->named_bos;
    if (agrees) continue;
    fail(
        "{}: its chat template or special tokens are not the first model's; name one tokenizer for all with "
        "{}",
        name, setting("tokenizer"));
  }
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
