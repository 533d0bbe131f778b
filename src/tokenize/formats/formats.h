// A loader for each kind of tokenizer. They take the files' content; the caller names the file in errors.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "tokenize/spec.h"

namespace tessera {

// What the files beside a tokenizer say about its BOS and EOS tokens.
struct Declarations {
  using Token = std::variant<std::monostate, std::string, TokenId>;
  Token bos, eos;
  bool add_prefix_space = false;

  // Adds what one of kDeclarationFiles says.
  void read(std::string_view json);
  void apply_to(TokenizerSpec& spec) const;
};

TokenizerSpec builtin_gpt2();
TokenizerSpec read_rank_file(std::string_view content, const std::string& pattern);
TokenizerSpec read_sentencepiece(std::string_view content);
TokenizerSpec read_vocab_and_merges(std::string_view vocab_json, std::string_view merges_txt);

// Unless the file is a byte-level BPE, the SentencePiece model at `source_model`, if any, stands in for it.
TokenizerSpec read_tokenizer_json(std::string_view content, const Declarations& declared,
                                  const std::string& source_model);

// A file of any of these kinds, or a folder that holds one.
TokenizerSpec read_by_path(const std::string& path, const std::string& pattern);

// A SentencePiece piece with a space for each ▁.
std::string spaces_restored(std::string_view piece);

}  // namespace tessera
