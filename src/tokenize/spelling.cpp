#include "tokenize/spelling.h"

#include "tokenize/formats/byte_level.h"
#include "tokenize/models/models.h"
#include "tokenize/normalize/normalizer.h"

namespace tessera {
namespace {

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != text.npos; text.remove_prefix(at + from.size()))
    result.append(text.substr(0, at)).append(to);
  result.append(text);
  return result;
}

// WordPiece's decoder takes the space from before punctuation and contractions, within each token.
std::string cleaned_up(std::string text) {
  static constexpr std::pair<std::string_view, std::string_view> kRules[] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  if (text.find_first_of(".?!,' ", 1) == text.npos) return text;
  for (const auto& [from, to] : kRules) text = replace_all(text, from, to);
  return text;
}

// Every decoder that we support treats each token on its own, but for the first of a document.
std::string decoded(std::string_view spelling, const DecoderSpec& decoder, bool is_first) {
  using enum DecoderSpec::Kind;
  if (decoder.kind == spaced || decoder.kind == wordpiece) {
    const std::string_view prefix = decoder.continuation_prefix;
    const bool continues = decoder.kind == wordpiece && !is_first && spelling.starts_with(prefix);
    std::string text = continues ? std::string(spelling.substr(prefix.size()))
                                 : std::string(is_first ? "" : " ").append(spelling);
    return decoder.kind == wordpiece && decoder.cleanup ? cleaned_up(std::move(text)) : text;
  }
  const bool strips = is_first && decoder.strips_first_space;
  if (decoder.kind == metaspace && strips) return replace_all(spelling, kSpaceMark, "");
  const std::optional<char> byte = decoder.byte_fallback ? fallback_byte(spelling) : std::nullopt;
  std::string text = byte ? std::string(1, *byte) : spaces_restored(spelling);
  if (strips && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

Vocabulary decoded_text_tokens(const TokenizerSpec& spec) {
  using enum DecoderSpec::Kind;
  const DecoderSpec& decoder = spec.decoder;
  Vocabulary spellings;
  for (TokenId id = 0; id < spec.model.tokens.size(); ++id) {
    if (spec.model.tokens.contains(id)) spellings.set(id, spec.model.tokens.bytes(id), TokenKind::text);
  }
  for (const AddedToken& token : spec.added) {
    spellings.set(token.id, token.text, token.special ? TokenKind::special : TokenKind::text);
  }

  Vocabulary vocabulary;
  Vocabulary::Spacing& spacing = vocabulary.spacing;
  spacing.before_special = decoder.kind == spaced || decoder.kind == wordpiece;
  spacing.drops_first_space = spacing.before_special || decoder.strips_first_space;
  spacing.special_may_be_first = decoder.kind != sentencepiece;
  for (TokenId id = 0; id < spellings.size(); ++id) {
    if (!spellings.contains(id)) continue;
    const std::string_view spelling = spellings.bytes(id);
    if (spellings.kind(id) == TokenKind::special &&
        (spacing.before_special || decoder.kind == sentencepiece)) {
      vocabulary.set(id, spelling, TokenKind::special);
      continue;
    }
    const std::string text = decoded(spelling, decoder, false);
    vocabulary.set(id, text, spellings.kind(id));
    if (!spacing.drops_first_space) continue;
    const std::string first = decoded(spelling, decoder, true);
    if (first != std::string_view(text).substr(text.starts_with(' ')))
      spacing.first_texts.emplace_back(id, first);
  }
  return vocabulary;
}

}  // namespace

std::string spaces_restored(std::string_view text) { return replace_all(text, kSpaceMark, " "); }

Vocabulary decoded_tokens(const TokenizerSpec& spec) {
  if (!spec.model.is_byte_level()) return decoded_text_tokens(spec);
  const Vocabulary& tokens = spec.model.tokens;
  Vocabulary vocabulary = spec.model.kind == ModelSpec::Kind::ranked_bpe ? tokens.copy() : Vocabulary();
  for (TokenId id = vocabulary.size(); id < tokens.size(); ++id) {
    if (!tokens.contains(id)) continue;
    const std::optional<std::string> bytes = byte_level::bytes_of(tokens.bytes(id));
    vocabulary.set(id, bytes ? *bytes : tokens.bytes(id), TokenKind::text);
  }
  for (const AddedToken& token : spec.added) {
    const bool is_spelled = vocabulary.contains(token.id) && !token.is_plain_text;
    const std::string bytes(is_spelled ? vocabulary.bytes(token.id) : token.text);
    vocabulary.set(token.id, bytes, token.special ? TokenKind::special : TokenKind::text);
  }
  return vocabulary;
}

Vocabulary matched_tokens(const ModelSpec& model, bool restores_spaces) {
  Vocabulary matched;
  for (TokenId id = 0; id < model.tokens.size(); ++id) {
    if (!model.tokens.contains(id)) continue;
    const std::string_view spelling = model.tokens.bytes(id);
    // Where every space has become a ▁, no text gives a token that is spelled with one.
    const std::string bytes = model.is_byte_level() ? byte_level::bytes_of(spelling).value_or("")
                              : !restores_spaces    ? std::string(spelling)
                              : spelling.find(' ') == spelling.npos ? spaces_restored(spelling)
                                                                    : "";
    matched.set(id, bytes, model.tokens.kind(id));
  }
  return matched;
}

}  // namespace tessera
