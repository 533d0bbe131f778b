// The models that the builder chooses from.
#pragma once

#include "tokenize/piece_model.h"
#include "tokenize/spec.h"

namespace tessera {

// `spec.tokens` must hold raw bytes, and nothing for a token that no text can give.
std::unique_ptr<PieceModel> make_byte_bpe(ModelSpec spec, Log& log);

// The sentencepiece library normalizes and encodes each text whole, with no cache.
std::unique_ptr<Tokenizer> make_library_tokenizer(Vocabulary vocabulary, const ModelSpec& spec);

}  // namespace tessera
