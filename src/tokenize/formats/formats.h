// A loader for each kind of tokenizer. They take the files' content; the caller names the file in errors.
#pragma once

#include <string>
#include <string_view>

#include "tokenize/formats/byte_level.h"
#include "tokenize/spec.h"
#include "tokenize/token_index.h"

namespace tessera {

class GgufFile;

TokenizerSpec builtin_gpt2();
TokenizerSpec read_rank_file(std::string_view content, const std::string& pattern);
bool is_tekken(std::string_view json);
TokenizerSpec read_tekken(PaddedText content);
TokenizerSpec read_gguf_tokenizer(const GgufFile& file);
TokenizerSpec read_sentencepiece(std::string_view content);
TokenizerSpec read_vocab_and_merges(PaddedText vocab_json, std::string_view merges_txt);

TokenizerSpec read_tokenizer_json(PaddedText content);
TokenizerSpec read_vocab_txt(std::string_view content, step::BertNormalizer normalizer);

// The tokens of a JSON object that maps each spelling to its id.
Vocabulary read_vocab_json(PaddedText content);

std::vector<Merge> number_merges(const TokenIndex& index, std::span<const byte_level::SpelledMerge> spelled);

}  // namespace tessera
