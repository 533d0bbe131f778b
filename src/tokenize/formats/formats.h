// A loader for each kind of tokenizer. They take the files' content; the caller names the file in errors.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tokenize/load.h"
#include "tokenize/stages/added_tokens.h"

namespace tessera {

// What the files beside a tokenizer say about its BOS and EOS tokens.
struct Declarations {
  using Token = std::variant<std::monostate, std::string, TokenId>;
  Token bos, eos;
  bool add_prefix_space = false;

  // Adds what one of kDeclarationFiles says.
  void read(std::string_view json);
  void apply_to(Vocabulary& vocabulary) const;
};

std::unique_ptr<Tokenizer> load_builtin_gpt2(const TokenizerOptions& options);
std::unique_ptr<Tokenizer> load_rank_file(std::string_view content, const TokenizerOptions& options);

// Of `added`, the tokens beyond the model's own join its vocabulary.
std::unique_ptr<Tokenizer> load_sentencepiece(std::string_view content, const TokenizerOptions& options,
                                              const std::vector<AddedToken>& added = {});

// If the file has a part that is not supported, the SentencePiece model at `source_model`, if any, is tried.
std::unique_ptr<Tokenizer> load_tokenizer_json(std::string_view content, const Declarations& declared,
                                               const TokenizerOptions& options,
                                               const std::string& source_model);

std::unique_ptr<Tokenizer> load_vocab_and_merges(std::string_view vocab_json, std::string_view merges_txt,
                                                 const Declarations& declared,
                                                 const TokenizerOptions& options);

// A file of any of these kinds, or a folder that holds one.
std::unique_ptr<Tokenizer> load_by_path(const std::string& path, const TokenizerOptions& options);

// A SentencePiece piece with a space for each ▁.
std::string spaces_restored(std::string_view piece);

}  // namespace tessera
