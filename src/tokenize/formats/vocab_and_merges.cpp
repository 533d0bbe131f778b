// A vocabulary in JSON with a list of merges, as two files or inside a tokenizer.json, and the files beside
// them.
#include <unordered_map>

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

ModelSpec read_byte_level_model(const Json& vocab, std::span<const byte_level::SpelledMerge> merges) {
  if (!vocab.is_object()) fail("the vocabulary is not an object of tokens and ids; check the file");
  ModelSpec model{ModelSpec::Kind::byte_level_bpe};
  std::unordered_map<std::string_view, TokenId> ids(vocab.size());
  for (const auto& [spelling, value] : vocab.get_ref<const Json::object_t&>()) {
    const TokenId id = token_id(value);
    if (model.tokens.contains(id)) fail("id {} is used twice in the vocabulary; check the file", id);
    model.tokens.set(id, spelling, TokenKind::text);
    if (!spelling.empty() && byte_level::bytes_of(spelling)) ids[spelling] = id;
  }
  const auto id_of = [&](std::string_view spelling) {
    const auto found = ids.find(spelling);
    if (found != ids.end()) return found->second;
    fail("merge {}: \"{}\" is not in the vocabulary; give files of one tokenizer", model.merges.size() + 1,
         spelling);
  };
  for (const auto& [left, right] : merges)
    model.merges.push_back({id_of(left), id_of(right), id_of(std::string(left).append(right))});
  return model;
}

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

TokenizerSpec read_vocab_and_merges(std::string_view vocab_json, std::string_view merges_txt) {
  const std::vector<byte_level::SpelledMerge> merges =
      with_place("merges", [&] { return byte_level::parse_merges(merges_txt); });
  TokenizerSpec spec{.pre_tokenizers = {step::split_by(Pattern::gpt2)}};
  spec.model = read_json(vocab_json, [&](const Json& vocab) { return read_byte_level_model(vocab, merges); });

  // These files do not mark special tokens. GPT-2's and RoBERTa's are known by name.
  for (const char* name : {"<|endoftext|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>"}) {
    if (const std::optional<TokenId> id = spec.find(name)) spec.added.push_back({name, *id});
  }
  Declarations{"<s>", "</s>"}.apply_to(spec);
  Declarations{"<|endoftext|>", "<|endoftext|>"}.apply_to(spec);
  return spec;
}

}  // namespace tessera
