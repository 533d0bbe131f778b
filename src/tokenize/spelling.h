// From the way a file spells its tokens ("Ġworld", "▁world", "##ing") to the bytes that they stand for.
#pragma once

#include "tokenize/spec.h"

namespace tessera {

// What each id decodes to, the added tokens' too.
Vocabulary decoded_tokens(const TokenizerSpec& spec);

// What each of the model's tokens matches. With `restores_spaces`, the text has a space for each ▁.
Vocabulary matched_tokens(const ModelSpec& model, bool restores_spaces);

// `text` with a space for each ▁.
std::string spaces_restored(std::string_view text);

}  // namespace tessera
