// Merges for vocabularies that are looked up by a piece's bytes.
#include <algorithm>

#include "tokenize/bpe/merger.h"
#include "tokenize/bpe/model.h"

namespace tessera {
namespace {

// Calls visit(id, ids) with what each token's own bytes merge into.
template <class Visit>
void merge_tokens(const Vocabulary& vocabulary, Merger& merger, std::span<const TokenId> tokens,
                  Visit visit) {
  constexpr std::size_t kAtOnce = 1024;
  std::vector<std::string_view> pieces;
  for (; !tokens.empty(); tokens = tokens.subspan(pieces.size())) {
    pieces.clear();
    for (const TokenId id : tokens.first(std::min(kAtOnce, tokens.size())))
      pieces.push_back(vocabulary.bytes(id));
    const MergedPieces& merged = merger.merge(pieces);
    for (std::size_t i = 0; i < pieces.size(); ++i) visit(tokens[i], merged[i]);
  }
}

}  // namespace

// tiktoken merges any two neighbours whose bytes are a token. But wherever a token forms, no merge has
// crossed its edges, so it forms as it does from its own bytes alone: by one pair. That pair is what is left
// when those bytes are merged with all the shorter tokens.
void derive_merges_from_ranks(BpeModel& model) {
  const Vocabulary& vocabulary = model.vocabulary;
  std::vector<std::vector<TokenId>> by_size;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::size_t size = vocabulary.bytes(id).size();
    if (size >= by_size.size()) by_size.resize(size + 1);
    if (size > 1) by_size[size].push_back(id);
  }
  model.merges = MergeTable(vocabulary, vocabulary.size());
  const std::unique_ptr<Merger> merger = make_merger(model.merges);
  for (const std::vector<TokenId>& tokens : by_size) {
    merge_tokens(vocabulary, *merger, tokens, [&](TokenId id, std::span<const TokenId> parts) {
      if (parts.size() == 2) {
        model.merges.add(vocabulary, {parts[0], parts[1], id});
      } else {
        model.unmerged_tokens.push_back(id);
      }
    });
  }
}

void find_unmerged_tokens(BpeModel& model, std::span<const TokenId> candidates) {
  merge_tokens(model.vocabulary, *make_merger(model.merges), candidates,
               [&](TokenId id, std::span<const TokenId> ids) {
                 if (ids.size() != 1 || ids[0] != id) model.unmerged_tokens.push_back(id);
               });
}

}  // namespace tessera
