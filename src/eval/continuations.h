// Turns a context and what may follow it into sequences.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "eval/request.h"

namespace tessera::eval {

struct ContinuationRules {
  std::size_t window;
  std::function<TokenId()> bos_token;  // asked only where it is needed
  bool always_bos;                     // otherwise only an empty context gets it
  bool for_debug_file;
};

// A request with a sequence for each continuation. In a debug file it is the context, less trailing
// whitespace, and then the continuations one after another. Throws BadRecord for one that is empty or too
// long.
Request continue_context(std::string_view context, std::span<const std::string> continuations,
                         Encoder& encoder, const ContinuationRules& rules);

// Throws BadRecord if the two would meet inside a word, in a script that puts spaces between words.
void refuse_glued_words(std::string_view context, std::string_view continuation);

}  // namespace tessera::eval
