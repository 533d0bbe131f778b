// A tokenizer as plain data. A loader fills it in from some kind of file, and one builder makes it run.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/log.h"
#include "tokenize/bpe/merge_table.h"
#include "tokenize/split/regex.h"
#include "tokenize/tokenizer.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace tessera {

// The steps before the model. Each does what Hugging Face's step of that name does.
namespace step {

enum class NormalForm : std::uint8_t { nfc, nfkc };
using Normalizer = NormalForm;

struct Digits {
  bool individual = false;
};
// ByteLevel's add_prefix_space. Its regex is a RegexSplit.
struct PrefixSpace {};
using PreTokenizer = std::variant<RegexSplit, Digits, PrefixSpace>;

inline RegexSplit split_by(Pattern pattern) { return {std::string(regex_of(pattern))}; }

}  // namespace step

struct ModelSpec {
  enum class Kind : std::uint8_t {
    ranked_bpe,      // tiktoken's: `tokens` are raw bytes, and their ids are their ranks
    byte_level_bpe,  // `tokens` in GPT-2's spelling ("Ġworld"), and `merges`
    sentencepiece,   // `tokens`, and a `library` that does all the work
  };
  Kind kind = Kind::ranked_bpe;
  Vocabulary tokens;
  std::vector<Merge> merges;
  std::optional<MergeTable> merge_table;  // of a ranked_bpe, if it was made at build time
  std::shared_ptr<const sentencepiece::SentencePieceProcessor> library;
  std::optional<TokenId> unknown;
  bool ignore_merges = false;
};

// A token that is found in the text before it is split. Its id may be one of the model's.
struct AddedToken {
  std::string text;
  TokenId id;
  bool special = true;
  bool takes_whitespace_before = false;
  bool takes_whitespace_after = false;
  bool normalized = false;  // it is looked for after the normalizers
  bool single_word = false;
};

struct TokenizerSpec {
  std::string source;  // the file that the builder's errors name
  std::vector<AddedToken> added;
  std::vector<step::Normalizer> normalizers;
  std::vector<step::PreTokenizer> pre_tokenizers;
  ModelSpec model;
  std::optional<TokenId> bos, eos;

  // The id of an added token, or else of the model's token that is spelled so.
  std::optional<TokenId> find(std::string_view text) const;
};

// Without `allow_special`, a special token's text stays text. `log` must outlive the tokenizer.
std::unique_ptr<Tokenizer> build_tokenizer(TokenizerSpec spec, bool allow_special, Log& log = Log::silent(),
                                           CpuLevel level = cpu_level());

}  // namespace tessera
