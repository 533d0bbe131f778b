// Two tokenizers with the same tokens can still split a text differently, which only the text can show.
#pragma once

#include <memory>
#include <string>

#include "tokenize/tokenizer.h"

namespace tessera::eval {

// Acts as `own`, and fails with `complaint` on any text to which `other` gives other ids. `other` must
// outlive it.
std::unique_ptr<Tokenizer> make_agreeing_tokenizer(std::unique_ptr<Tokenizer> own, const Tokenizer& other,
                                                   std::string complaint);

}  // namespace tessera::eval
