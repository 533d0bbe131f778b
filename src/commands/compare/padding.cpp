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
std::size_t size_without_filling(const Ids& ids, const Vocabulary& vocabulary) {
  if (ids.empty() || !is_special(ids.back(), vocabulary)) return ids.size();
  std::size_t run = ids.size() - 1;
  while (run != 0 && ids[run - 1] == ids.back()) --run;
  if (ids.back() == vocabulary.eos) return run + 1;
  return !vocabulary.pad && run != 0 && ids[run - 1] == vocabulary.eos ? run : ids.size();
}

}  // namespace

bool drop_padding(Sequences& sequences, TokenId pad_id, const Vocabulary& vocabulary) {
  const auto is_pad = [&](TokenId id) {
    return id == vocabulary.pad && id != vocabulary.eos && id != vocabulary.bos;
  };
  bool eos_fills = false;
  for (Ids& ids : sequences) {
    while (!ids.empty() && (ids.back() == kIgnoredId || ids.back() == pad_id || is_pad(ids.back())))
      ids.pop_back();
    ids.erase(ids.begin(), std::ranges::find_if_not(ids, is_pad));
    const std::size_t size = size_without_filling(ids, vocabulary);
    eos_fills |= size != ids.size() && ids.back() == vocabulary.eos;
    ids.resize(size);
  }
  return eos_fills;
}

void drop_start_token(Sequences& predictions, const Sequences& targets, const Vocabulary& vocabulary) {
  const auto first = std::ranges::find_if_not(predictions, &Ids::empty);
  if (first == predictions.end()) return;
  const TokenId start = first->front();
  const auto begins_so = [&](const Ids& ids) { return !ids.empty() && ids.front() == start; };
  const auto begins_otherwise = [&](const Ids& ids) { return !ids.empty() && ids.front() != start; };
  if (!is_special(start, vocabulary) || start == vocabulary.unknown ||
      std::ranges::any_of(targets, begins_so) || std::ranges::any_of(predictions, begins_otherwise))
    return;
  for (Ids& ids : predictions) {
    if (!ids.empty()) ids.erase(ids.begin());
  }
}

void drop_eos_unless_targets_have_it(Sequences& predictions, const Sequences& targets,
                                     const Vocabulary& vocabulary) {
  const auto ends_in_eos = [&](const Ids& ids) { return !ids.empty() && ids.back() == vocabulary.eos; };
  if (std::ranges::any_of(targets, ends_in_eos)) return;
  for (Ids& ids : predictions) {
    if (ends_in_eos(ids)) ids.pop_back();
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
