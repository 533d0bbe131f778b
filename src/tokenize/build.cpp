// The one builder. A spec's parts become stages, from the outside in: added tokens, the normalizers,
// normalized added tokens, each step of the pre-tokenizer, and the cached model.
#include "base/error.h"
#include "tokenize/formats/byte_level.h"
#include "tokenize/models/models.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

// Returns what each id decodes to, and leaves in the model the bytes that each of its tokens matches.
Vocabulary spell_out(TokenizerSpec& spec) {
  Vocabulary& tokens = spec.model.tokens;
  Vocabulary vocabulary;
  if (spec.model.kind == ModelSpec::Kind::byte_level_bpe) {
    Vocabulary matched;
    for (TokenId id = 0; id < tokens.size(); ++id) {
      if (!tokens.contains(id)) continue;
      const std::optional<std::string> bytes = byte_level::bytes_of(tokens.bytes(id));
      vocabulary.set(id, bytes ? *bytes : tokens.bytes(id), TokenKind::text);
      matched.set(id, bytes.value_or(""), TokenKind::text);
    }
    tokens = std::move(matched);
  } else {
    vocabulary = tokens.copy();
  }
  for (const AddedToken& token : spec.added) {
    const std::string bytes(vocabulary.contains(token.id) ? vocabulary.bytes(token.id) : token.text);
    vocabulary.set(token.id, bytes, token.special ? TokenKind::special : TokenKind::text);
  }
  vocabulary.bos = spec.bos;
  vocabulary.eos = spec.eos;
  return vocabulary;
}

// Null for a step that does not split.
std::unique_ptr<Splitter> splitter_of(const step::PreTokenizer& step) {
  if (const auto* split = std::get_if<RegexSplit>(&step)) return splitter_for(*split);
  if (const auto* digits = std::get_if<step::Digits>(&step)) return digit_splitter(digits->individual);
  return nullptr;
}

std::unique_ptr<Tokenizer> pre_tokenized_model(TokenizerSpec& spec, Log& log, CpuLevel level) {
  Vocabulary vocabulary = spell_out(spec);
  if (spec.model.library) return make_library_tokenizer(std::move(vocabulary), spec.model);
  std::vector<std::unique_ptr<Splitter>> splitters;
  for (const step::PreTokenizer& step : spec.pre_tokenizers) splitters.push_back(splitter_of(step));
  if (splitters.empty() || splitters.back() == nullptr) splitters.push_back(whole_text_splitter());

  std::unique_ptr<Tokenizer> tokenizer = make_cached_tokenizer(
      std::move(vocabulary), std::move(splitters.back()), make_byte_bpe(std::move(spec.model), log), level);
  for (auto splitter = splitters.rbegin() + 1; splitter != splitters.rend(); ++splitter) {
    tokenizer = *splitter ? with_splitter(std::move(tokenizer), std::move(*splitter))
                          : with_prefix_space(std::move(tokenizer));
  }
  return tokenizer;
}

}  // namespace

std::optional<TokenId> TokenizerSpec::find(std::string_view text) const {
  if (const auto token = std::ranges::find(added, text, &AddedToken::text); token != added.end())
    return token->id;
  for (TokenId id = model.tokens.size(); id-- > 0;) {
    if (model.tokens.contains(id) && model.tokens.bytes(id) == text) return id;
  }
  return std::nullopt;
}

std::unique_ptr<Tokenizer> build_tokenizer(TokenizerSpec spec, bool allow_special, Log& log, CpuLevel level) {
  return with_place(spec.source, [&] {
    std::vector<AddedToken> raw, normal;
    for (AddedToken token : spec.added) {
      if (token.single_word && (allow_special || !token.special))
        fail("the added-token setting single_word is not supported; turn it off for {}", token.text);
      for (const step::Normalizer form : spec.normalizers)
        token.text = token.normalized ? normalized(token.text, form) : token.text;
      (token.normalized ? normal : raw).push_back(std::move(token));
    }
    const auto special = std::make_shared<SpecialText>(allow_special, log);
    std::unique_ptr<Tokenizer> tokenizer =
        with_added_tokens(pre_tokenized_model(spec, log, level), std::move(normal), special);
    for (auto form = spec.normalizers.rbegin(); form != spec.normalizers.rend(); ++form)
      tokenizer = with_normalizer(std::move(tokenizer), *form);
    return with_added_tokens(std::move(tokenizer), std::move(raw), special);
  });
}

}  // namespace tessera
