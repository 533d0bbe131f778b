// Tokens that are found in the text before it is split: special tokens, and Hugging Face's added tokens.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tokenize/tokenizer.h"

namespace tessera {

struct AddedToken {
  std::string text;
  TokenId id;
  bool special = true;
  bool takes_whitespace_before = false;
  bool takes_whitespace_after = false;
};

// Matches are leftmost, then longest. Without `allow_special`, a special token's text stays text, with one
// warning.
std::unique_ptr<Tokenizer> with_added_tokens(std::unique_ptr<Tokenizer> inner, std::vector<AddedToken> tokens,
                                             bool allow_special);

// The same for `tokens` and all the special tokens of the vocabulary.
std::unique_ptr<Tokenizer> with_special_tokens(std::unique_ptr<Tokenizer> inner, bool allow_special,
                                               std::vector<AddedToken> tokens = {});

}  // namespace tessera
