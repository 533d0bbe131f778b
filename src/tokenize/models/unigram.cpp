// Unigram behind the piece cache, as each of the two references sums it.
#include <cmath>

#include "base/error.h"
#include "tokenize/models/best_path.h"
#include "tokenize/split/word_splitters.h"
#include "tokenize/stages/stage.h"

namespace tessera {
namespace {

// Hugging Face's tokenizers starts its sum afresh for each piece, so a piece always gives the same ids.
class Unigram final : public PieceModel {
 public:
  Unigram(ModelSpec spec, double lowest_score) : tables_(std::move(spec), lowest_score) {}

  std::unique_ptr<PieceEncoder> make_encoder(CpuLevel) const override {
    return std::make_unique<OneByOne<BestPath<double>>>(BestPath<double>(tables_));
  }

 private:
  UnigramTables tables_;
};

// sentencepiece carries one float along the whole text, so its rounding can decide between two paths of a
// word. While that sum is under kMaxSum, a character adds an error of at most 1/256 to each path. A word
// whose best path wins by much more than that gives the same ids anywhere, and only such words are cached.
constexpr double kMarginPerByte = 1.0 / 64;
constexpr float kMaxSum = 1 << 16;
constexpr std::size_t kMaxCachedWordBytes = 64;

// Gives the unknown token alone for any other word.
class ClearWords final : public PieceModel {
 public:
  explicit ClearWords(const UnigramTables& tables) : tables_(tables) {}

  std::unique_ptr<PieceEncoder> make_encoder(CpuLevel) const override {
    return std::make_unique<OneByOne<Solver>>(Solver{BestPath<double>(tables_), tables_.unknown});
  }

 private:
  struct Solver {
    BestPath<double> path;
    TokenId unclear;

    void solve(std::string_view word, Buffer<TokenId>& ids, Buffer<TextSpan>*) {
      const std::size_t first = ids.size();
      if (word.size() <= kMaxCachedWordBytes) {
        path.solve(word, ids, nullptr);
        if (path.margin() > kMarginPerByte * static_cast<double>(word.size())) return;
      }
      ids.resize(first);
      ids.push_back(unclear);
    }
  };

  const UnigramTables& tables_;
};

class RunningSumEncoder final : public Encoder {
 public:
  RunningSumEncoder(const UnigramTables& tables, const Vocabulary& tokens, std::unique_ptr<Encoder> cache)
      : tables_(tables), tokens_(tokens), cache_(std::move(cache)), path_(tables) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart) override {
    for (PaddedText text : texts) {
      float sum = 0;
      if (spans == nullptr) text = text.substr(append_while_sum_is_small(text, sum, ids));
      path_.solve(text, ids, spans, sum);
      *ends++ = ids.size();
    }
  }

 private:
  // Returns how much of the text it took.
  std::size_t append_while_sum_is_small(PaddedText text, float& sum, Buffer<TokenId>& ids) {
    constexpr std::size_t kHeadBytes = 32 << 10;
    const auto word_end = [&](std::size_t at) { return std::min(text.find(' ', at + 1), text.size()); };
    cached_.clear();
    cache_->encode(text.substr(0, word_end(kHeadBytes)), cached_, nullptr);
    std::size_t at = 0;
    for (const TokenId id : cached_) {
      if (std::abs(sum) > kMaxSum && text[at] == ' ') break;
      const std::size_t size = id == tables_.unknown ? word_end(at) - at : tokens_.bytes(id).size();
      if (id == tables_.unknown) {
        sum = path_.solve(text.substr(at, size), ids, nullptr, sum);
      } else {
        sum += static_cast<float>(tables_.scores[id]);
        ids.push_back(id);
      }
      at += size;
    }
    return at;
  }

  const UnigramTables& tables_;
  const Vocabulary& tokens_;
  std::unique_ptr<Encoder> cache_;
  Buffer<TokenId> cached_;
  BestPath<float> path_;
};

class FloatUnigram final : public Wrapper {
 public:
  FloatUnigram(std::unique_ptr<Tokenizer> cache, Vocabulary tokens, std::unique_ptr<UnigramTables> tables)
      : Wrapper(std::move(cache)), tokens_(std::move(tokens)), tables_(std::move(tables)) {}

  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<RunningSumEncoder>(*tables_, tokens_, Wrapper::make_encoder());
  }
  std::size_t last_cut(std::string_view) const override { return 0; }

 private:
  Vocabulary tokens_;
  std::unique_ptr<UnigramTables> tables_;
};

}  // namespace

UnigramTables::UnigramTables(ModelSpec spec, double lowest_score)
    : trie(spec.tokens),
      scores(std::move(spec.scores)),
      unknown(spec.unknown.value_or(0)),
      unknown_score(lowest_score - 10),
      has_fallback(spec.byte_fallback),
      fallback(fallback_tokens(spec)) {
  scores.push_back(-std::numeric_limits<double>::infinity());
  if (!spec.unknown) fail("a Unigram model with no unk_id is not supported; train it with an unknown token");
  if (has_fallback && std::ranges::count(fallback, std::optional<TokenId>()) != 0)
    fail("the Unigram model has byte_fallback but not all 256 byte tokens; check the file");
}

std::unique_ptr<PieceModel> make_unigram(ModelSpec spec) {
  const double lowest = spec.scores.empty() ? 0 : std::ranges::min(spec.scores);
  return std::make_unique<Unigram>(std::move(spec), lowest);
}

std::unique_ptr<Tokenizer> make_float_unigram(Vocabulary vocabulary, ModelSpec spec, CpuLevel level) {
  double lowest = std::numeric_limits<float>::max();
  for (TokenId id = 0; id < spec.tokens.size(); ++id) {
    if (spec.tokens.kind(id) == TokenKind::text) lowest = std::min(lowest, spec.scores[id]);
  }
  Vocabulary tokens = spec.tokens.copy();
  auto tables = std::make_unique<UnigramTables>(std::move(spec), lowest);
  BytePairs inside_words = BytePairs::all();
  inside_words.remove_with_any_first(' ');
  std::unique_ptr<Tokenizer> cache = make_cached_tokenizer(std::move(vocabulary), seam_splitter(inside_words),
                                                           std::make_unique<ClearWords>(*tables), level);
  return std::make_unique<FloatUnigram>(std::move(cache), std::move(tokens), std::move(tables));
}

}  // namespace tessera
