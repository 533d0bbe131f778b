// Text to token ids and back, with the ids of `tessera encode --binary`: those of tiktoken, Hugging Face's
// tokenizers or sentencepiece. Nothing is printed or downloaded. A failure is a tessera::Error.
//
//   const tessera::Tokenizer gpt2;
//   const std::vector<tessera::TokenId> ids = gpt2.encode("Hello world");  // 15496 995
//   const std::string text = gpt2.decode(ids);
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tessera/api.h"

namespace TESSERA_NAMESPACE {

// Each field is the command line's option of that name, which is also what error messages call it.
struct TokenizerOptions {
  bool allow_special = false;  // special-token text becomes its id
  std::string pattern = {};    // the split pattern of a rank file that is not recognised
  std::string dict = {};       // the path of a fairseq dict.txt to map ids through

  bool two_stage = false;   // split into words first; each of the next three implies it
  std::string labels = {};  // the path of a file of words that are one token each
  std::string split = {};   // a pattern for what separates words, in place of whitespace
  bool lowercase = false;
  bool skip_two_stage = false;  // overrides the four above
};

struct BatchOptions {
  std::size_t threads = 0;  // 0 for all the cores allowed; it never changes a result
};

// The ids of many texts, end to end.
struct EncodedBatch {
  std::vector<TokenId> ids;
  std::vector<std::size_t> offsets = {0};  // where each text's ids begin, and then where the last end

  std::size_t size() const { return offsets.size() - 1; }
  std::span<const TokenId> operator[](std::size_t text) const {
    return std::span(ids).subspan(offsets[text], offsets[text + 1] - offsets[text]);
  }
};

struct DecodeOptions {
  bool skip_special = false;
};

// Any number of threads may use one Tokenizer at once. Copies are cheap, and share its tables and caches.
class Tokenizer {
 public:
  // `name` is "gpt2", which is built in, or a tokenizer.json, a tiktoken rank file, a SentencePiece model, a
  // folder with one of those, or a name in the local Hugging Face cache.
  TESSERA_API explicit Tokenizer(const std::string& name = "gpt2", const TokenizerOptions& options = {});

  // Declared, so that a move copies too and no Tokenizer is ever empty.
  Tokenizer(const Tokenizer&) = default;
  Tokenizer& operator=(const Tokenizer&) = default;

  // Takes any bytes, up to 256 MiB, and adds no BOS or EOS token.
  TESSERA_API std::vector<TokenId> encode(std::string_view text) const;

  // The same for each text, on several threads. They share even one long text.
  TESSERA_API EncodedBatch encode_batch(std::span<const std::string_view> texts,
                                        const BatchOptions& options = {}) const;
  EncodedBatch encode_batch(const std::vector<std::string>& texts, const BatchOptions& options = {}) const {
    return encode_batch(std::vector<std::string_view>(texts.begin(), texts.end()), options);
  }

  // The bytes are not UTF-8 where the ids start or stop inside a character.
  TESSERA_API std::string decode(std::span<const TokenId> ids, const DecodeOptions& options = {}) const;

  // One more than the greatest id.
  TESSERA_API std::size_t vocab_size() const;

  // The BOS and EOS tokens, where the tokenizer declares them.
  TESSERA_API std::optional<TokenId> bos_id() const;
  TESSERA_API std::optional<TokenId> eos_id() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace TESSERA_NAMESPACE
