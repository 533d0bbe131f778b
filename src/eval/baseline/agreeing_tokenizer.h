// Two tokenizers with the same tokens can still split a text differently, which only the text can show.
#pragma once

#include <memory>
#include <string>

#include "tokenize/tokenizer.h"

namespace tessera::eval {

// Acts as `model`, and fails on any text to which `baseline` gives other ids. `name` is the baseline's.
std::unique_ptr<Tokenizer> make_agreeing_tokenizer(std::unique_ptr<Tokenizer> model,
                                                   std::unique_ptr<Tokenizer> baseline, std::string name);

}  // namespace tessera::eval
