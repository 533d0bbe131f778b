#include "token_files/token_origin.h"

#include <filesystem>
#include <span>
#include <string>

#include "base/hash.h"
#include "base/output_file.h"
#include "base/output_path.h"

namespace tessera {
namespace {

// The files of one tokenizer disagree on whether <think> or [PAD151665] is special, so none of these counts.
bool is_ordinary(const Vocabulary& vocabulary, TokenId id) {
  if (!vocabulary.contains(id) || vocabulary.kind(id) == TokenKind::special) return false;
  const std::string_view bytes = vocabulary.bytes(id).substr(vocabulary.bytes(id).starts_with(' ') ? 1 : 0);
  return vocabulary.kind(id) == TokenKind::label || bytes.size() < 3 ||
         !((bytes.front() == '<' && bytes.back() == '>') || (bytes.front() == '[' && bytes.back() == ']'));
}

}  // namespace

bool is_chosen(const TokenizerOptions& tokenizer) {
  return !(tokenizer.name + tokenizer.dict + tokenizer.labels).empty() || !tokenizer.special.empty();
}

bool TokenOrigin::must_be_told() const {
  TokenizerOptions changes = tokenizer;
  if (is_builtin_tokenizer(changes.name)) changes.name.clear();
  return fingerprint && is_chosen(changes);
}

std::uint64_t vocabulary_fingerprint(const Vocabulary& vocabulary) {
  std::uint64_t sum = 0;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (is_ordinary(vocabulary, id))
      sum += stable_hash(vocabulary.bytes(id), stable_hash(as_bytes(std::span(&id, 1))));
  }
  return sum;
}

TokenOrigin origin_of(const TokenizerOptions& tokenizer, const Vocabulary& vocabulary,
                      const BosEos& bos_eos) {
  TokenOrigin origin{tokenizer, vocabulary_fingerprint(vocabulary), vocabulary.size(), bos_eos};
  for (std::string* path : {&origin.tokenizer.name, &origin.tokenizer.dict, &origin.tokenizer.labels}) {
    if (!is_builtin_tokenizer(*path) && path_exists(*path))
      *path = std::filesystem::absolute(*path).lexically_normal();
  }
  if (origin.tokenizer.name.empty()) origin.tokenizer.name = "gpt2";
  return origin;
}

}  // namespace tessera
