// WordPiece, as in BERT: the longest token first, and one unknown token for a word that cannot be finished.
#include "base/error.h"
#include "tokenize/models/models.h"
#include "tokenize/models/trie.h"

namespace tessera {
namespace {

class WordPiece final : public PieceModel {
 public:
  explicit WordPiece(const ModelSpec& spec) : trie_(spec.tokens), max_characters_(spec.max_word_characters) {
    if (!spec.unknown) fail("the WordPiece model's unknown token is not in its vocabulary; check the file");
    unknown_ = *spec.unknown;
    const std::string_view prefix = spec.continuation_prefix;
    for (std::size_t at = 0; at < prefix.size() && continuation_ != Trie::kNoNode;
         at += utf8::decode(prefix, at).size)
      continuation_ = trie_.child(continuation_, utf8::decode(prefix, at).code);
  }

  std::unique_ptr<PieceEncoder> make_encoder(CpuLevel) const override {
    return std::make_unique<OneByOne<const WordPiece&>>(*this);
  }

  [[gnu::flatten]] void solve(std::string_view word, Buffer<TokenId>& ids, Buffer<TextSpan>* spans) const {
    const std::size_t first = ids.size();
    std::uint32_t at = 0;
    for (const bool fits = has_few_characters(word); fits && at < word.size();) {
      const auto [id, end] = longest_token(word, at);
      if (id == Trie::kNoToken) break;
      ids.push_back(id);
      if (spans != nullptr) spans->push_back({at, end});
      at = end;
    }
    if (at == word.size()) return;
    if (spans != nullptr) {
      spans->resize(spans->size() - (ids.size() - first));
      spans->push_back({0, static_cast<std::uint32_t>(word.size())});
    }
    ids.resize(first);
    ids.push_back(unknown_);
  }

 private:
  bool has_few_characters(std::string_view word) const {
    return word.size() <= max_characters_ ||
           word.size() - std::ranges::count_if(word, utf8::is_continuation) <= max_characters_;
  }

  std::pair<TokenId, std::uint32_t> longest_token(std::string_view word, std::uint32_t at) const {
    std::pair<TokenId, std::uint32_t> longest{Trie::kNoToken, at};
    for (Trie::Node node = at == 0 ? Trie::kRoot : continuation_;
         node != Trie::kNoNode && at < word.size();) {
      const utf8::Char next = utf8::decode(word, at);
      at += next.size;
      node = trie_.child(node, next.code);
      if (node != Trie::kNoNode && trie_.token(node) != Trie::kNoToken) longest = {trie_.token(node), at};
    }
    return longest;
  }

  Trie trie_;
  Trie::Node continuation_ = Trie::kRoot;  // after "##"
  std::size_t max_characters_;
  TokenId unknown_;
};

}  // namespace

std::unique_ptr<PieceModel> make_wordpiece(const ModelSpec& spec) {
  return std::make_unique<WordPiece>(spec);
}

}  // namespace tessera
