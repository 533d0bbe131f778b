#include "tokenize/folder/declared_tokens.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/parse_number.h"
#include "tokenize/token_index.h"

namespace tessera {
namespace {

constexpr TokenId kMaxDeclaredId = (1 << 21) - 2;

// Adds tokens as Hugging Face's libraries do: each has its id in the model, or else the next one.
class TokenAdder {
 public:
  explicit TokenAdder(TokenizerSpec& spec) : spec_(spec), next_id_(spec.model.tokens.size()) {
    for (std::size_t i = 0; i < spec.added.size(); ++i) {
      places_.emplace(spec.added[i].text, i);
      next_id_ = std::max(next_id_, spec.added[i].id + 1);
    }
  }

  std::optional<TokenId> find(const std::string& text) {
    if (const auto place = places_.find(text); place != places_.end()) return spec_.added[place->second].id;
    if (!model_index_) model_index_.emplace(spec_.model.tokens);
    return model_index_->find(text);
  }

  // A token that is there already keeps its settings, unless `replaces` is set.
  TokenId add(AddedToken token, bool replaces = false) {
    const std::optional<TokenId> known = find(token.text);
    token.id = known ? *known : next_id_++;
    const auto [place, is_new] = places_.emplace(token.text, spec_.added.size());
    if (is_new) spec_.added.emplace_back();
    if (is_new || replaces) spec_.added[place->second] = token;
    return token.id;
  }

 private:
  TokenizerSpec& spec_;
  TokenId next_id_;
  std::unordered_map<std::string, std::size_t> places_;  // in spec_.added
  std::optional<TokenIndex> model_index_;                // made on first use, as most folders add nothing
};

// The owner of a rank file takes the listed ids as they are, so they replace the tokens that we know it by.
void place_listed_tokens(const SideFiles& side, TokenizerSpec& spec) {
  std::set<TokenId> ids;
  std::set<std::string_view> texts;
  for (const AddedToken& token : side.listed) {
    if (spec.model.tokens.contains(token.id) && spec.model.tokens.bytes(token.id) != token.text)
      fail("{}: added token {} has id {}, which is in use; check {}", side.folder, token.text, token.id,
           kTokenizerConfig);
    ids.insert(token.id);
    texts.insert(token.text);
  }
  std::erase_if(spec.added,
                [&](const AddedToken& old) { return ids.contains(old.id) || texts.contains(old.text); });
  spec.added.insert(spec.added.end(), side.listed.begin(), side.listed.end());
  if (spec.bos && !spec.has_id(*spec.bos)) spec.bos.reset();
  if (spec.eos && !spec.has_id(*spec.eos)) spec.eos.reset();
}

void add_listed_tokens(const SideFiles& side, TokenAdder& adder, Log& log) {
  bool warned = false;
  for (AddedToken token : side.listed) {
    if (token.text.empty()) continue;
    token.special |=
        std::ranges::any_of(side.roles, [&](const auto& role) { return role && role->text == token.text; });
    const TokenId id = adder.add(token, side.lists_settings);
    if (id == token.id || std::exchange(warned, true)) continue;
    log.warn(
        "{}: added token {} is listed as id {} but gets {}, as in transformers; check the folder's files",
        side.folder, token.text, token.id, id);
  }
}

}  // namespace

void add_folder_tokens(const SideFiles& side, const ClassTokens& of_class, std::span<const AddedToken> given,
                       TokenizerSpec& spec, Log& log) {
  if (spec.model.kind == ModelSpec::Kind::ranked_bpe) place_listed_tokens(side, spec);
  TokenAdder adder(spec);
  add_listed_tokens(side, adder, log);
  // Many a BERT's config.json has RoBERTa's 0 and 2, which must not replace [CLS] and [SEP].
  const bool keeps_own = spec.model.kind == ModelSpec::Kind::wordpiece;
  const auto take_from_config = [&](std::optional<TokenId> id, std::optional<TokenId>& token) {
    if (id && spec.has_id(*id) && !(keeps_own && token)) token = id;
  };
  take_from_config(side.bos_id, spec.bos);
  take_from_config(side.eos_id, spec.eos);

  bool warned = false;
  const auto add_special = [&](const AddedToken& token, bool must_exist) {
    if (const auto own = std::ranges::find(given, token.text, &AddedToken::text); own != given.end())
      return own->id;
    const bool exists = adder.find(token.text).has_value();
    if (!exists && must_exist) {
      fail("{}: its BOS or EOS token {} is not in the vocabulary; correct {}, or give {}", side.folder,
           token.text, side.lists_settings ? kTokenizerConfig : "the files that name it",
           setting("special", "TEXT=ID"));
    }
    const TokenId id = of_class.resets_settings ? adder.add({token.text}, true) : adder.add(token);
    if (!exists && !std::exchange(warned, true)) {
      log.warn("{}: special token {} is not in the vocabulary, and gets the new id {} as in transformers",
               side.folder, token.text, id);
    }
    return id;
  };
  for (std::size_t role = 0; role < kTokenRoles.size(); ++role) {
    const AddedToken token = side.roles[role].value_or(AddedToken{std::string(of_class.defaults[role])});
    if (token.text.empty() || (!side.roles[role] && !adder.find(token.text))) continue;
    const TokenId id = add_special(token, role == kBosRole || role == kEosRole);
    if (role == kBosRole) spec.bos = spec.named_bos = id;
    if (role == kPadRole) spec.pad = id;
    if (role == kClsRole && of_class.start == ClassTokens::Start::cls) spec.bos = id;
    if (role == kEosRole) spec.eos = id;
  }
  for (const AddedToken& token : side.other_special) {
    if (!token.text.empty()) add_special(token, false);
  }
}

std::vector<AddedToken> parse_special_tokens(std::span<const std::string> declarations) {
  std::vector<AddedToken> tokens;
  for (const std::string& declaration : declarations) {
    const std::size_t sign = declaration.rfind('=');
    const std::optional<TokenId> id = parse_number<TokenId>(std::string_view(declaration).substr(sign + 1));
    if (sign == 0 || sign == std::string::npos || !id)
      fail("\"{}\" is not TEXT=ID; give one such as <pad>=50257", declaration);
    if (*id > kMaxDeclaredId) fail("id {} is over the limit of {}; give a lower one", *id, kMaxDeclaredId);
    const AddedToken token{declaration.substr(0, sign), *id};
    for (const AddedToken& earlier : tokens) {
      if ((earlier.text == token.text) == (earlier.id == token.id)) continue;
      fail("{} contradicts {}={}; leave one out", declaration, earlier.text, earlier.id);
    }
    tokens.push_back(token);
  }
  return tokens;
}

AddedToken with_any_id(AddedToken token, const TokenizerSpec& spec) {
  TokenId next_id = spec.model.tokens.size();
  for (const AddedToken& other : spec.added) next_id = std::max(next_id, other.id + 1);
  token.id = spec.find(token.text).value_or(next_id);
  return token;
}

void add_special_token(const AddedToken& token, TokenizerSpec& spec) {
  const auto same_text = std::ranges::find(spec.added, token.text, &AddedToken::text);
  if (same_text != spec.added.end()) {
    if (same_text->id != token.id) fail("{} is token {} already; give other text", token.text, same_text->id);
    same_text->special = true;
    return;
  }
  const auto renamed = [&](const AddedToken& old) { return old.id == token.id && old.special; };
  const bool renames = std::erase_if(spec.added, renamed) != 0;
  if (renames) {
    Vocabulary& tokens = spec.model.tokens;
    if (tokens.contains(token.id)) tokens.set(token.id, token.text, tokens.kind(token.id));
  } else if (spec.has_id(token.id) && spec.find(token.text) != token.id) {
    fail("id {} is an ordinary token with other text than {}; give a free id", token.id, token.text);
  }
  spec.added.emplace_back(token).is_plain_text = renames;
}

}  // namespace tessera
