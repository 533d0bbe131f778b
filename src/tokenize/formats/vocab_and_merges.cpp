// A vocabulary in JSON with a list of merges, as two files or inside a tokenizer.json, and the files beside
// them.
#include "tokenize/formats/formats.h"
#include "tokenize/formats/json_fields.h"

namespace tessera {
namespace {

std::optional<TokenId> find_token(const TokenizerSpec& spec, const Declarations::Token& token) {
  if (const auto* text = std::get_if<std::string>(&token)) return spec.find(*text);
  const auto* id = std::get_if<TokenId>(&token);
  const bool exists = id != nullptr && (spec.model.tokens.contains(*id) ||
                                        std::ranges::count(spec.added, *id, &AddedToken::id) != 0);
  return exists ? std::optional(*id) : std::nullopt;
}

void declare(Declarations::Token& token, const Json& name, const Json& id) {
  if (!std::holds_alternative<std::monostate>(token)) return;
  const Json& text = name.is_object() ? field(name, "content") : name;
  const Json& first_id = id.is_array() && !id.empty() ? id.front() : id;
  if (text.is_string()) {
    token = text.get<std::string>();
  } else if (first_id.is_number_unsigned()) {
    token = token_id(first_id);
  }
}

}  // namespace

void Declarations::read(std::string_view json) {
  read_json(json, [&](const Json& config) {
    declare(bos, field(config, "bos_token"), field(config, "bos_token_id"));
    declare(eos, field(config, "eos_token"), field(config, "eos_token_id"));
    add_prefix_space |= flag(config, "add_prefix_space");
  });
}

void Declarations::apply_to(TokenizerSpec& spec) const {
  if (const std::optional<TokenId> id = find_token(spec, bos)) spec.bos = id;
  if (const std::optional<TokenId> id = find_token(spec, eos)) spec.eos = id;
}

TokenizerSpec read_vocab_and_merges(PaddedText vocab_json, std::string_view merges_txt) {
  const std::vector<byte_level::SpelledMerge> merges =
      with_place("merges", [&] { return byte_level::parse_merges(merges_txt); });
  TokenizerSpec spec{.pre_tokenizers = {step::split_by(Pattern::gpt2)}};
  spec.model = {ModelSpec::Kind::byte_level_bpe, read_vocab_json(vocab_json)};
  spec.model.merges = number_merges(TokenIndex(spec.model.tokens), merges);

  // These files do not mark special tokens. GPT-2's and RoBERTa's are known by name.
  for (const char* name : {"<|endoftext|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>"}) {
    if (const std::optional<TokenId> id = spec.find(name)) spec.added.push_back({name, *id});
  }
  Declarations{"<s>", "</s>"}.apply_to(spec);
  Declarations{"<|endoftext|>", "<|endoftext|>"}.apply_to(spec);
  return spec;
}

}  // namespace tessera
