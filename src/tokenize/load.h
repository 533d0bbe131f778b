// From the user's options to a Tokenizer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "tokenize/tokenizer.h"

namespace tessera {

constexpr const char* kUnicodeVersion = "16.0.0";

struct TokenizerOptions {
  std::string name;  // empty for the built-in GPT-2
  std::string pattern;
  std::string dict;
  bool allow_special = false;

  bool two_stage = false;
  std::string labels;
  std::string split;
  bool lowercase = false;
  bool skip_two_stage = false;

  std::vector<std::string> special;  // each is TEXT=ID

  bool has_stage_one() const {
    return !skip_two_stage && (two_stage || !labels.empty() || !split.empty() || lowercase);
  }

  // The files that the options name, which no output may overwrite.
  std::vector<std::string> files() const;
};

inline bool is_builtin_tokenizer(const std::string& name) { return name.empty() || name == "gpt2"; }

// Every file that the tokenizer of this name is read from.
std::vector<std::string> files_of_tokenizer(const std::string& name);

// The files in a folder that hold a vocabulary or merges, in order of name. A GGUF file is its own list.
std::vector<std::string> tokenizer_files_in(const std::string& folder);

// `log` gets the warnings of encoding too, and must outlive the tokenizer.
std::unique_ptr<Tokenizer> load_tokenizer(const TokenizerOptions& options, Log& log = Log::silent());

// The tokens around each document. Giving an id implies its flag.
struct BosEosOptions {
  bool bos = false;
  bool eos = false;
  std::optional<std::uint64_t> bos_id;
  std::optional<std::uint64_t> eos_id;
};

struct BosEos {
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
};

BosEos choose_bos_eos(const BosEosOptions& options, const Vocabulary& vocabulary);

}  // namespace tessera
