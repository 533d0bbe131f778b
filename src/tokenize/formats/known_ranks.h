// What the published rank files do not say about themselves.
#pragma once

#include <cstdint>

#include "tokenize/spec.h"

namespace tessera {

// Gives `spec` the pattern and special tokens of the file whose tokens have this hash. False if none has.
bool describe_known_ranks(std::uint64_t hash, TokenizerSpec& spec);

}  // namespace tessera
