// The parts of a tokenizer.json that are steps. A step that we lack is refused by name.
#pragma once

#include "base/json.h"
#include "tokenize/formats/formats.h"

namespace tessera {

[[noreturn]] void refuse_part(std::string_view part, std::string_view name);

// The steps of a part that may be null or a Sequence.
std::vector<const Json*> steps_of(const Json& part, const char* list);

std::vector<step::Normalizer> read_normalizer(const Json& part);
std::vector<step::PreTokenizer> read_pre_tokenizer(const Json& part);
bool ends_with_byte_level(const Json& pre_tokenizer);
DecoderSpec read_decoder(const Json& part);

}  // namespace tessera
