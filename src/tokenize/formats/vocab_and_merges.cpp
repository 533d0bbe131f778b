// A vocabulary in JSON with a list of merges, as two files or inside a tokenizer.json, and the files beside
// them.
#include <unordered_map>

#include "tokenize/formats/formats.h"
#include "tokenize/formats/json_fields.h"
#include "tokenize/stages/added_tokens.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

std::optional<TokenId> find_token(const Vocabulary& vocabulary, const Declarations::Token& token) {
  if (const auto* id = std::get_if<TokenId>(&token))
    return vocabulary.contains(*id) ? std::optional(*id) : std::nullopt;
  const auto* text = std::get_if<std::string>(&token);
  for (TokenId id = vocabulary.size(); text != nullptr && id-- > 0;) {
    if (vocabulary.contains(id) && vocabulary.bytes(id) == *text) return id;
  }
  return std::nullopt;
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

BpeModel make_byte_level_model(const Json& vocab, std::span<const byte_level::SpelledMerge> merges,
                               bool ignore_merges) {
  if (!vocab.is_object()) fail("the vocabulary is not an object of tokens and ids; check the file");
  BpeModel model;
  std::unordered_map<std::string_view, TokenId> ids(vocab.size());
  std::vector<TokenId> reachable;
  std::vector<std::pair<TokenId, std::string_view>> not_byte_level;
  for (const auto& [spelling, value] : vocab.get_ref<const Json::object_t&>()) {
    const TokenId id = token_id(value);
    if (model.vocabulary.contains(id)) fail("id {} is used twice in the vocabulary; check the file", id);
    const std::optional<std::string> bytes = byte_level::bytes_of(spelling);
    model.vocabulary.set(id, bytes.value_or(""), TokenKind::text);
    if (!bytes || bytes->empty()) {
      not_byte_level.emplace_back(id, spelling);
      continue;
    }
    ids[spelling] = id;
    reachable.push_back(id);
  }

  std::vector<Merge> numbered;
  const auto id_of = [&](std::string_view spelling) {
    const auto found = ids.find(spelling);
    if (found != ids.end()) return found->second;
    fail("merge {}: \"{}\" is not in the vocabulary; give files of one tokenizer", numbered.size() + 1,
         spelling);
  };
  for (const auto& [left, right] : merges) {
    numbered.push_back({id_of(left), id_of(right), id_of(std::string(left).append(right))});
  }
  model.merges = MergeTable(model.vocabulary, numbered);
  if (ignore_merges) find_unmerged_tokens(model, reachable);

  // No text gives these tokens, so they get their bytes only now that the table is made.
  for (const auto& [id, spelling] : not_byte_level) model.vocabulary.set(id, spelling, TokenKind::text);
  return model;
}

void Declarations::read(std::string_view json) {
  read_json(json, [&](const Json& config) {
    declare(bos, field(config, "bos_token"), field(config, "bos_token_id"));
    declare(eos, field(config, "eos_token"), field(config, "eos_token_id"));
    add_prefix_space |= flag(config, "add_prefix_space");
  });
}

void Declarations::apply_to(Vocabulary& vocabulary) const {
  if (const std::optional<TokenId> id = find_token(vocabulary, bos)) vocabulary.bos = id;
  if (const std::optional<TokenId> id = find_token(vocabulary, eos)) vocabulary.eos = id;
}

std::unique_ptr<Tokenizer> load_vocab_and_merges(std::string_view vocab_json, std::string_view merges_txt,
                                                 const Declarations& declared,
                                                 const TokenizerOptions& options) {
  const std::vector<byte_level::SpelledMerge> merges =
      with_place("merges", [&] { return byte_level::parse_merges(merges_txt); });
  BpeModel model =
      read_json(vocab_json, [&](const Json& vocab) { return make_byte_level_model(vocab, merges, false); });

  // These files do not mark special tokens. GPT-2's and RoBERTa's are known by name.
  Vocabulary& vocabulary = model.vocabulary;
  for (const std::string name : {"<|endoftext|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>"}) {
    if (const std::optional<TokenId> id = find_token(vocabulary, name))
      vocabulary.set(*id, name, TokenKind::special);
  }
  Declarations{"<s>", "</s>"}.apply_to(vocabulary);
  Declarations{"<|endoftext|>", "<|endoftext|>"}.apply_to(vocabulary);
  declared.apply_to(vocabulary);

  std::unique_ptr<Tokenizer> tokenizer =
      make_bpe_tokenizer(std::move(model), pattern_splitter(Pattern::gpt2));
  if (declared.add_prefix_space) tokenizer = with_prefix_space(std::move(tokenizer));
  return with_special_tokens(std::move(tokenizer), options.allow_special);
}

}  // namespace tessera
