#include "tokenize/folder/side_files.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/parse_number.h"
#include "tokenize/formats/model_json.h"

namespace tessera {
namespace {

// A token is its text, or an object with its settings.
AddedToken declared_token(const Json& entry, bool special) {
  if (entry.is_null()) return {};
  if (entry.is_string())
    return {.text = entry.get<std::string>(), .special = special, .normalized = !special};
  special |= flag(entry, "special");
  return {.text = entry.at("content").get<std::string>(),
          .special = special,
          .takes_whitespace_before = flag(entry, "lstrip"),
          .takes_whitespace_after = flag(entry, "rstrip"),
          .normalized = flag(entry, "normalized", !special),
          .single_word = flag(entry, "single_word")};
}

// What a later file says of a role replaces what an earlier one said.
void read_special_tokens(const Json& file, SideFiles& side) {
  for (const auto& [key, value] : file.items()) {
    if (const auto* role = std::ranges::find(kTokenRoles, key); role != kTokenRoles.end()) {
      side.roles[role - kTokenRoles.begin()] = declared_token(value, true);
    } else if (key.ends_with("_token") && (value.is_string() || value.contains("content"))) {
      side.other_special.push_back(declared_token(value, true));
    }
  }
  for (const char* list : {"extra_special_tokens", "additional_special_tokens"}) {
    for (const Json& entry : field(file, list)) side.other_special.push_back(declared_token(entry, true));
  }
}

template <class T>
void read_if_unset(const Json& file, const char* name, std::optional<T>& value) {
  if (!value && !field(file, name).is_null()) value = field(file, name).get<T>();
}

// Either config may have these. A model with several EOS tokens lists them, and the first counts.
void read_class_and_ids(const Json& file, SideFiles& side) {
  if (side.tokenizer_class.empty() && !field(file, "tokenizer_class").is_null()) {
    side.tokenizer_class = file.at("tokenizer_class").get<std::string>();
    if (side.tokenizer_class.ends_with("Fast"))
      side.tokenizer_class.erase(side.tokenizer_class.rfind("Fast"));
  }
  for (const auto& [name, id] : {std::pair("bos_token_id", &side.bos_id), {"eos_token_id", &side.eos_id}}) {
    const Json& value = field(file, name);
    const Json& first = value.is_array() && !value.empty() ? value.front() : value;
    if (!*id && first.is_number_unsigned()) *id = token_id(first);
  }
}

void read_tokenizer_config(const Json& file, SideFiles& side) {
  read_class_and_ids(file, side);
  read_special_tokens(file, side);
  side.lists_settings = file.contains("added_tokens_decoder");
  for (const auto& [key, entry] : field(file, "added_tokens_decoder").items()) {
    const std::optional<TokenId> id = parse_number<TokenId>(key);
    if (!id) fail("added_tokens_decoder: \"{}\" is not an id; check the file", key);
    side.listed.emplace_back(declared_token(entry, false)).id = *id;
  }
  read_if_unset(file, "add_bos_token", side.add_bos_token);
  read_if_unset(file, "add_prefix_space", side.add_prefix_space);
  read_if_unset(file, "legacy", side.legacy);
  read_if_unset(file, "do_lower_case", side.do_lower_case);
  read_if_unset(file, "strip_accents", side.strip_accents);
  read_if_unset(file, "tokenize_chinese_chars", side.tokenize_chinese_chars);
  if (!field(file, "extra_ids").is_null()) side.extra_ids = token_id(file.at("extra_ids"));
}

void read_added_tokens_json(const Json& file, SideFiles& side) {
  std::set<std::string_view> special;
  for (const std::optional<AddedToken>& token : side.roles) {
    if (token) special.insert(token->text);
  }
  for (const AddedToken& token : side.other_special) special.insert(token.text);
  for (const auto& [text, id] : file.items())
    side.listed.emplace_back(declared_token(Json(text), special.contains(text))).id = token_id(id);
}

void read_model_config(const Json& file, SideFiles& side) {
  read_class_and_ids(file, side);
  if (field(file, "model_type").is_string()) side.model_type = file.at("model_type").get<std::string>();
}

}  // namespace

SideFiles read_side_files(const std::filesystem::path& folder) {
  SideFiles side{.folder = folder.empty() ? "." : folder};
  const auto read = [&](std::string_view name, void (*read_fields)(const Json&, SideFiles&)) {
    if (std::filesystem::exists(folder / name))
      read_json_file(folder / name, [&](const Json& file) { read_fields(file, side); });
  };
  read(kTokenizerConfig, read_tokenizer_config);
  // added_tokens_decoder took the place of these two files, so beside it they may be stale.
  if (!side.lists_settings) {
    read(kSpecialTokensMap, read_special_tokens);
    read(kAddedTokensJson, read_added_tokens_json);
  }
  read(kModelConfig, read_model_config);
  std::ranges::stable_sort(side.listed, {}, &AddedToken::id);
  return side;
}

}  // namespace tessera
