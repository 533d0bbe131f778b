// The tokenizer classes of transformers. Without a tokenizer.json, a folder's class supplies its steps.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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

  // The token that it adds before a text, if it does not leave that to the files.
  enum class Start : std::uint8_t { any, bos, cls } start = Start::any;
};

// Fails if the folder names a class whose steps for this format we do not know.
void require_known_class(const SideFiles& side, VocabularyFormat format);

// Gives `spec` the steps of the folder's class, or beside a tokenizer.json the settings that the class takes
// from its config. Returns the class's tokens.
ClassTokens apply_class(const SideFiles& side, VocabularyFormat format, TokenizerSpec& spec);

}  // namespace tessera
