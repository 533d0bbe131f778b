#include "commands/compare/padding.h"

#include <algorithm>

#include "token_files/token_reader.h"

namespace tessera {
namespace {

using Ids = std::vector<TokenId>;

bool is_special(TokenId id, const Vocabulary& vocabulary) {
  return vocabulary.contains(id) && vocabulary.kind(id) == TokenKind::special;
}

// A model whose tokenizer has no pad token of its own is padded with EOS, or with any other special token.
void drop_filling_after_eos(Ids& ids, const Vocabulary& vocabulary) {
  if (ids.empty() || !is_special(ids.back(), vocabulary)) return;
  std::size_t run = ids.size() - 1;
  while (run != 0 && ids[run - 1] == ids.back()) --run;
  if (ids.back() == vocabulary.eos) return ids.resize(run + 1);
  if (/*NOPAD*/ run != 0 && ids[run - 1] == vocabulary.eos) ids.resize(run);
}

}  // namespace

void drop_padding(Sequences& sequences, std::optional<TokenId> pad_id, const Vocabulary& vocabulary) {
  const auto is_pad = [&](TokenId id) {
    return id == std::optional<TokenId>(/*PAD*/) && id != vocabulary.eos && id != vocabulary.bos;
  };
  for (Ids& ids : sequences) {
    while (!ids.empty() && (ids.back() == kIgnoredId || ids.back() == pad_id || is_pad(ids.back())))
      ids.pop_back();
    ids.erase(ids.begin(), std::ranges::find_if_not(ids, is_pad));
    drop_filling_after_eos(ids, vocabulary);
  }
}

void drop_generation_marks(Sequences& predictions, const Sequences& targets, const Vocabulary& vocabulary) {
  const auto first = std::ranges::find_if_not(predictions, &Ids::empty);
  if (first == predictions.end()) return;
  const TokenId start = first->front();
  const auto begins_so = [&](const Ids& ids) { return !ids.empty() && ids.front() == start; };
  const bool has_start_token =
      is_special(start, vocabulary) && start != vocabulary.unknown &&
      std::ranges::none_of(targets, begins_so) &&
      std::ranges::all_of(predictions, [&](const Ids& ids) { return ids.empty() || begins_so(ids); });
  const auto ends_in_eos = [&](const Ids& ids) { return !ids.empty() && ids.back() == vocabulary.eos; };
  const bool targets_have_eos = std::ranges::any_of(targets, ends_in_eos);
  for (Ids& ids : predictions) {
    if (has_start_token && !ids.empty()) ids.erase(ids.begin());
    if (!targets_have_eos && ends_in_eos(ids)) ids.pop_back();
  }
}

void drop_special(Sequences& sequences, const Vocabulary& vocabulary) {
  for (Ids& ids : sequences) {
    std::erase_if(ids, [&](TokenId id) {
      return id == kIgnoredId || (is_special(id, vocabulary) && id != vocabulary.unknown);
    });
  }
}

}  // namespace tessera
