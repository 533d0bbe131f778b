// Adds to a tokenizer the tokens that are declared outside its own file: beside it, or by the user.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/log.h"
#include "tokenize/folder/classes.h"
#include "tokenize/folder/side_files.h"

namespace tessera {

// Also chooses BOS and EOS. They may be among `given`, the user's tokens, which are added later.
void add_folder_tokens(const SideFiles& side, const ClassTokens& of_class, std::span<const AddedToken> given,
                       TokenizerSpec& spec, Log& log);

// Each is TEXT=ID.
std::vector<AddedToken> parse_special_tokens(std::span<const std::string> declarations);

// The token with the id that its text has, or else with a free one.
AddedToken with_any_id(AddedToken token, const TokenizerSpec& spec);

// The id must be free, or that of a special token, which is then renamed, or that of the same text.
void add_special_token(const AddedToken& token, TokenizerSpec& spec);

}  // namespace tessera
