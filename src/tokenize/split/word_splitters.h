// The splitters of tokenizers that have no split pattern.
#pragma once

#include "tokenize/split/splitter.h"

namespace tessera {

// Breaks between any two characters whose bytes meet in none of `seams`.
std::unique_ptr<Splitter> seam_splitter(const BytePairs& seams);

// BERT's: the words between whitespace, and each punctuation mark on its own.
std::unique_ptr<Splitter> bert_splitter();

}  // namespace tessera
