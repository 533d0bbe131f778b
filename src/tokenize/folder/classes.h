// The tokenizer classes of transformers. Without a tokenizer.json, a folder's class supplies its steps.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/log.h"
#include "tokenize/folder/side_files.h"

namespace tessera {

enum class VocabularyFormat : std::uint8_t {
  tokenizer_json,
  vocab_and_merges,
  vocab_txt,
  sentencepiece,
  ranks,
  tekken
};

struct ClassTokens {
  std::array<std::string_view, kTokenRoles.size()> defaults;  // for the roles that the folder leaves open
  bool resets_settings = false;                               // its special tokens lose lstrip and the like
};

// Fails for a class that needs steps that we lack. Call it before a file of such a class is misread.
void refuse_unsupported_class(const SideFiles& side);

// Gives `spec` the steps of the folder's class, unless its format has its own. Returns the class's tokens.
ClassTokens apply_class(const SideFiles& side, VocabularyFormat format, TokenizerSpec& spec, Log& log);

}  // namespace tessera
