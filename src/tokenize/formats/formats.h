// A loader for each kind of tokenizer. Those of files take the content; the caller names the file in errors.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tokenize/load.h"

namespace tessera {

std::unique_ptr<Tokenizer> load_builtin_gpt2(const TokenizerOptions& options);

}  // namespace tessera
