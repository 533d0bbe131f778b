// A GGUF file names its pre-tokenizer, and llama.cpp knows what each name stands for.
#pragma once

#include <string_view>

#include "tokenize/spec.h"

namespace tessera {

// Gives `spec` the splits of this name, and the settings that come with them. False if we do not know it.
bool set_gguf_pre_tokenizer(std::string_view name, TokenizerSpec& spec);

}  // namespace tessera
