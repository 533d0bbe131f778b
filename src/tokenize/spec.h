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

enum class NormalForm : std::uint8_t { nfc, nfkc, nfd, nfkd };
struct Lowercase {};
struct StripAccents {};
struct BertNormalizer {
  bool clean_text = true, pad_chinese = true, strip_accents = true, lowercase = true;
};
struct Prepend {
  std::string text;
};
struct Replace {
  std::string from, to;
};
// Replace, for the regex " {2,}".
struct ReplaceSpaceRuns {
  std::string to;
};
struct Strip {
  bool left = false, right = false;
};
struct Precompiled {
  std::string charsmap;
};
// All that sentencepiece itself does before its model, down to writing each space as ▁.
struct SentencePieceNormalizer {
  std::string charsmap;
  bool add_dummy_prefix = true, remove_extra_whitespaces = true;
};

using Normalizer = std::variant<NormalForm, Lowercase, StripAccents, BertNormalizer, Prepend, Replace,
                                ReplaceSpaceRuns, Strip, Precompiled, SentencePieceNormalizer>;

// ByteLevel's add_prefix_space. Its regex is a RegexSplit.
struct PrefixSpace {};
struct Metaspace {
  enum class Prefix : std::uint8_t { always, first, never } prefix = Prefix::always;
  bool split = true;
};
struct WhitespaceSplit {};
struct BertPreTokenizer {};

using PreTokenizer = std::variant<RegexSplit, PrefixSpace, Metaspace, WhitespaceSplit, BertPreTokenizer>;

inline RegexSplit split_by(Pattern pattern) { return {std::string(regex_of(pattern))}; }

}  // namespace step

struct ModelSpec {
  enum class Kind : std::uint8_t {
    ranked_bpe,      // tiktoken's: `tokens` are raw bytes, and their ids are their ranks
    byte_level_bpe,  // `tokens` in GPT-2's spelling ("Ġworld"), and `merges`
    character_bpe,   // `tokens` as text ("▁world", "<0x0A>"), and `merges`
    scored_bpe,      // sentencepiece's: the same tokens, and `scores` in place of merges
    unigram,         // `tokens` and `scores`, as Hugging Face's tokenizers sums them
    float_unigram,   // the same as sentencepiece sums them: in single precision, along the whole text
    wordpiece,       // `tokens` ("##ing")
    sentencepiece,   // sentencepiece's word and character models, which need the `library`
  };
  Kind kind = Kind::ranked_bpe;

  // Each is TokenKind::text, but for sentencepiece's control, unknown and byte pieces, which are special.
  Vocabulary tokens;
  std::vector<Merge> merges;
  std::vector<double> scores;
  std::unique_ptr<MergeTable> merge_table;  // of a ranked_bpe, if it was made at build time
  std::vector<TokenId> user_defined;        // sentencepiece's tokens that are found whole in the normal text

  // If set, the sentencepiece library does the work of the model and of all the steps.
  std::shared_ptr<const sentencepiece::SentencePieceProcessor> library;

  std::optional<TokenId> unknown;
  bool fuse_unknown = true;
  bool byte_fallback = false;
  bool ignore_merges = false;

  std::string continuation_prefix = "##";
  std::size_t max_word_characters = 100;

  bool is_byte_level() const { return kind == Kind::ranked_bpe || kind == Kind::byte_level_bpe; }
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
  bool is_plain_text = false;  // even in a byte-level model, `text` is not in GPT-2's spelling
};

// How the tokens of a model that is not byte-level become text again.
struct DecoderSpec {
  enum class Kind : std::uint8_t {
    spaced,         // no decoder: a space between any two tokens
    fused,          // Llama's Sequence: ▁ is a space, and `strips_first_space` is its Strip
    metaspace,      // the same, but the first token loses every ▁
    sentencepiece,  // as `fused`, but special tokens do not count as the first
    wordpiece,
  };
  Kind kind = Kind::spaced;
  bool strips_first_space = false;
  bool byte_fallback = false;

  std::string continuation_prefix = "##";
  bool cleanup = true;
};

struct TokenizerSpec {
  std::string source;  // the file that the builder's errors name
  std::vector<AddedToken> added;
  std::vector<step::Normalizer> normalizers;
  std::vector<step::PreTokenizer> pre_tokenizers;
  ModelSpec model;
  DecoderSpec decoder;
  std::optional<TokenId> bos, named_bos, eos, pad;
  bool adds_bos = false;  // its owner's library puts BOS before each text

  // The id of an added token, or else of the model's token that is spelled so.
  std::optional<TokenId> find(std::string_view text) const;

  bool has_id(TokenId id) const;
};

// Without `allow_special`, a special token's text stays text. `log` must outlive the tokenizer.
std::unique_ptr<Tokenizer> build_tokenizer(TokenizerSpec spec, bool allow_special, Log& log = Log::silent(),
                                           CpuLevel level = cpu_level());

}  // namespace tessera
