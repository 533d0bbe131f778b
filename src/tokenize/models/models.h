// The models that the builder chooses from. In each spec, `tokens` must hold the bytes that each token
// matches in normal text, and nothing for a token that no text can give.
#pragma once

#include <array>

#include "tokenize/piece_model.h"
#include "tokenize/spec.h"

namespace tessera {

// For every model but byte-level BPE. The time that a byte of text takes grows with the longest token.
constexpr std::size_t kMaxModelTokenBytes = 1024;

// No sum of such scores overflows a float.
constexpr double kMaxScore = 1e20;

std::unique_ptr<PieceModel> make_byte_bpe(ModelSpec spec, Log& log);
std::unique_ptr<PieceModel> make_character_bpe(ModelSpec spec, Log& log);
std::unique_ptr<PieceModel> make_unigram(ModelSpec spec);
std::unique_ptr<PieceModel> make_wordpiece(const ModelSpec& spec);

// These two are whole cores, since a word's ids depend on all the text before it.
std::unique_ptr<Tokenizer> make_float_unigram(Vocabulary vocabulary, ModelSpec spec, CpuLevel level);
std::unique_ptr<Tokenizer> make_library_tokenizer(Vocabulary vocabulary, const ModelSpec& spec);

// The byte that a token such as <0x0A> stands for.
std::optional<char> fallback_byte(std::string_view spelling);

// The token of each byte, where the model has byte fallback.
using FallbackTokens = std::array<std::optional<TokenId>, 256>;
FallbackTokens fallback_tokens(const ModelSpec& spec);

// For models that take one piece at a time. `Solver::solve(piece, ids, spans)` appends its ids, and if asked,
// their spans in the piece.
template <class Solver>
class OneByOne final : public PieceEncoder {
 public:
  explicit OneByOne(Solver solver) : solver_(std::forward<Solver>(solver)) {}

  const PieceIds& encode(std::span<const std::string_view> pieces) override {
    solved_.clear();
    for (const std::string_view piece : pieces) {
      solver_.solve(piece, solved_.ids, nullptr);
      solved_.end_piece();
    }
    return solved_;
  }

  // The ids do not say how much text an unknown token covers, so each piece is solved again.
  void locate(const char* text, std::span<const std::uint32_t> bounds, std::span<const TokenId>,
              Buffer<TextSpan>& spans) override {
    solved_.clear();
    for (std::size_t i = 1; i < bounds.size(); ++i) {
      const std::size_t first = spans.size();
      solver_.solve({text + bounds[i - 1], text + bounds[i]}, solved_.ids, &spans);
      for (TextSpan& span : std::span(spans).subspan(first)) span = span.moved_by(bounds[i - 1]);
    }
  }

 private:
  Solver solver_;
  PieceIds solved_;
};

// sentencepiece merges any two neighbours that spell a token. In order of the result, then of the left's
// length.
std::vector<Merge> every_merge(const Vocabulary& tokens);

}  // namespace tessera
