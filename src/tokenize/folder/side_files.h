// What the files beside a tokenizer say about it, read as transformers reads them.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenize/spec.h"

namespace tessera {

constexpr std::string_view kTokenizerConfig = "tokenizer_config.json";
constexpr std::string_view kSpecialTokensMap = "special_tokens_map.json";
constexpr std::string_view kModelConfig = "config.json";
constexpr std::string_view kAddedTokensJson = "added_tokens.json";
constexpr std::string_view kSideFiles[] = {kTokenizerConfig, kSpecialTokensMap, kModelConfig,
                                           kAddedTokensJson};

// The parts that a special token can play, in the order in which transformers adds them.
constexpr std::array kTokenRoles = {"bos_token", "eos_token", "unk_token", "sep_token",
                                    "pad_token", "cls_token", "mask_token"};
constexpr std::size_t kBosRole = 0, kEosRole = 1, kUnknownRole = 2, kPadRole = 4, kClsRole = 5, kMaskRole = 6;

struct SideFiles {
  std::string folder;
  std::string tokenizer_class;  // without "Fast"
  std::string model_type;

  // The tokens that are listed with ids, in order of id. Only added_tokens_decoder gives their settings too.
  std::vector<AddedToken> listed;
  bool lists_settings = false;

  // These have no ids yet. A role that is declared to have no token has empty text.
  std::array<std::optional<AddedToken>, kTokenRoles.size()> roles;
  std::vector<AddedToken> other_special;

  // The model's own idea of them, which counts last.
  std::optional<TokenId> bos_id, eos_id;

  std::optional<bool> add_bos_token, add_prefix_space, legacy;
  std::optional<bool> do_lower_case, strip_accents, tokenize_chinese_chars;
  std::optional<TokenId> extra_ids;
};

// Any of the files may be absent.
SideFiles read_side_files(const std::filesystem::path& folder);

}  // namespace tessera
