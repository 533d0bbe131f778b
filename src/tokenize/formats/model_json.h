// The vocabulary and the merges in Hugging Face's JSON files. They are nearly all of a file, so simdjson
// reads them straight into the model, and only the small rest becomes a tree.
#pragma once

#include <functional>
#include <span>

#include "base/json.h"
#include "tokenize/formats/byte_level.h"
#include "tokenize/formats/formats.h"

namespace tessera {

TokenId token_id(const Json& value);

// Reads a tokenizer.json, and hands over its tree, in which `vocab` and `merges` are left empty. The model
// has its tokens and scores. The merges last as long as the call.
using ReadParts =
    std::function<void(const Json& file, ModelSpec model, std::span<const byte_level::SpelledMerge> merges)>;
void read_model_json(PaddedText content, const ReadParts& read);

}  // namespace tessera
