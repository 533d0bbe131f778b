#include <algorithm>
#include <map>

#include "base/escape.h"
#include "random_text.h"
#include "support/catch.h"
#include "tokenize/bpe/merger.h"
#include "tokenize/bpe/whole_characters.h"
#include "tokenize/pair_finder.h"

namespace tessera {
namespace {

std::string few_characters(std::mt19937& random, std::size_t count) {
  static constexpr std::string_view kAtoms[] = {" ",  "a",    "д",    "о",    "一", "丁",
                                                "の", "🦉", "\xb8", "\xe4", "!"};
  std::string text;
  while (count-- > 0) text += kAtoms[random() % std::size(kAtoms)];
  return text;
}

// Merges of neighbours in such text, whether or not they keep characters whole. There is no token for "!".
std::vector<Merge> random_merges(std::mt19937& random, Vocabulary& tokens) {
  std::map<std::string, TokenId> ids;
  const auto id_of = [&](const std::string& bytes) {
    const auto [entry, is_new] = ids.emplace(bytes, tokens.size());
    if (is_new) tokens.set(entry->second, bytes, TokenKind::text);
    return entry->second;
  };
  for (int byte = 0; byte < 256; ++byte) {
    if (byte != '!') id_of(std::string(1, static_cast<char>(byte)));
  }
  std::vector<Merge> merges;
  while (merges.size() < 120) {
    const std::string text = few_characters(random, 12);
    const std::size_t at = random() % 4, left_size = 1 + random() % 3;
    const std::string left = text.substr(at, left_size),
                      right = text.substr(at + left_size, 1 + random() % 3);
    if (ids.contains(left) && ids.contains(right))
      merges.push_back({id_of(left), id_of(right), id_of(left + right)});
  }
  // A part may then rank after its whole, as in some rank files.
  if (random() % 2 == 0) std::ranges::shuffle(merges, random);
  return merges;
}

TEST_CASE("starting from whole characters changes no id") {
  std::mt19937 random(8);
  std::size_t merges_saved = 0;
  for (int round = 0; round < 150; ++round) {
    Vocabulary tokens;
    const std::vector<Merge> merges = random_merges(random, tokens);
    const MergeTable table(tokens, merges);
    const WholeCharacters characters(tokens, table);
    for (int i = 0; i < 100; ++i) {
      const std::string text = few_characters(random, 1 + random() % 8);
      Buffer<TokenId> symbols, from_symbols, from_bytes;
      characters.append_symbols(text, symbols);
      merge_with_heap(table, symbols, from_symbols);
      merge_with_heap(table, text, from_bytes);
      CAPTURE(round, escaped(text));
      REQUIRE(std::ranges::equal(from_symbols, from_bytes));
      merges_saved += text.size() - std::ranges::count(text, '!') - symbols.size();
    }
  }
  CHECK(merges_saved > 3000);
}

TEST_CASE("the vector search for pairs finds what the scalar one finds") {
  std::mt19937 random(9);
  for (int round = 0; round < 60; ++round) {
    const Buffer<char> buffer(test::random_text(random, 200));
    const PaddedText text = PaddedText(buffer).substr(0, buffer.size() - 1);
    BytePairs pairs;
    for (int i = 0; i < round; ++i) pairs.add(text[random() % text.size()], text[random() % text.size()]);
    for (const CpuLevel level : runnable_cpu_levels()) {
      const PairFinder finder(pairs, level);
      for (std::size_t at = 0; at < text.size(); at += 7)
        REQUIRE(std::min(finder.find(text, at), text.size()) == std::min(pairs.find(text, at), text.size()));
    }
  }
}

}  // namespace
}  // namespace tessera
