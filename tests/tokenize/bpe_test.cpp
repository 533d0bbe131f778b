#include <algorithm>
#include <map>
#include <vector>

#include "base/escape.h"
#include "random_text.h"
#include "support/catch.h"
#include "tokenize/bpe/merger.h"
#include "tokenize/formats/formats.h"
#include "tokenize/load.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

using Ids = std::vector<TokenId>;
using Ranks = std::map<std::string, TokenId, std::less<>>;

// tiktoken's definition, with no tables and no caches.
void append_by_definition(const Ranks& ranks, std::string_view piece, Ids& ids) {
  if (const auto whole = ranks.find(piece); whole != ranks.end()) return ids.push_back(whole->second);
  std::vector<std::string> parts;
  for (const char byte : piece) parts.emplace_back(1, byte);
  while (true) {
    std::pair<TokenId, std::size_t> best{UINT32_MAX, 0};
    for (std::size_t i = 1; i < parts.size(); ++i) {
      if (const auto pair = ranks.find(parts[i - 1] + parts[i]); pair != ranks.end())
        best = std::min(best, {pair->second, i});
    }
    if (best.second == 0) break;
    parts[best.second - 1] += parts[best.second];
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(best.second));
  }
  for (const std::string& part : parts) ids.push_back(ranks.at(part));
}

std::string random_word(std::mt19937& random, std::size_t size) {
  std::string word(size, 'a');
  for (char& letter : word) letter = static_cast<char>(random() % 50 == 0 ? 'z' : 'a' + random() % 3);
  return word;
}

// Ranks in no order at all: parts may rank after their whole, and many tokens cannot be merged into.
Ranks random_ranks(std::mt19937& random, TokenId first_id) {
  Ranks ranks;
  for (int byte = 0; byte < 256; ++byte)
    ranks.emplace(std::string(1, static_cast<char>(byte)), first_id + ranks.size());
  for (int i = 0; i < 300; ++i) ranks.emplace(random_word(random, 2 + random() % 6), first_id + ranks.size());
  return ranks;
}

TokenizerSpec spec_of(const Ranks& ranks) {
  TokenizerSpec spec{.pre_tokenizers = {step::split_by(Pattern::gpt2)}};
  for (const auto& [bytes, id] : ranks) spec.model.tokens.set(id, bytes, TokenKind::text);
  return spec;
}

TEST_CASE("caches and side-by-side merging give tiktoken's definition, for narrow and wide ids") {
  std::mt19937 random(3);
  for (const TokenId first_id : {0, 65000, 200000}) {
    const Ranks ranks = random_ranks(random, first_id);
    std::vector<std::pair<std::string, Ids>> words(1500);
    for (auto& [word, ids] : words) {
      word = random_word(random, 1 + random() % (random() % 40 == 0 ? 300 : 24));
      append_by_definition(ranks, word, ids);
    }
    std::string text;
    Ids expected;
    for (int i = 0; i < 20000; ++i) {
      const auto& [word, ids] = words[random() % words.size()];
      text += word + ".";
      expected.insert(expected.end(), ids.begin(), ids.end());
      expected.push_back(ranks.at("."));
    }
    for (const CpuLevel level : runnable_cpu_levels()) {
      const auto tokenizer = build_tokenizer(spec_of(ranks), false, Log::silent(), level);
      REQUIRE((tokenizer->make_encoder()->ids_of(text) == expected));
    }
  }
}

TEST_CASE("side-by-side merging agrees with the heap at every length") {
  std::mt19937 random(4);
  const Ranks ranks = random_ranks(random, 0);
  std::vector<Merge> merges;
  for (const auto& [bytes, id] : ranks) {
    for (std::size_t at = 1; at < bytes.size(); ++at) {
      const auto left = ranks.find(bytes.substr(0, at)), right = ranks.find(bytes.substr(at));
      if (left != ranks.end() && right != ranks.end()) merges.push_back({left->second, right->second, id});
    }
  }
  std::ranges::shuffle(merges, random);
  const MergeTable table(spec_of(ranks).model.tokens, merges);
  for (const CpuLevel level : runnable_cpu_levels()) {
    const auto merger = make_merger(table, level);
    for (std::size_t size = 1; size < 200; ++size) {
      const Buffer<char> word(random_word(random, size));
      const std::string_view piece = PaddedText(word);
      Buffer<TokenId> expected;
      merge_with_heap(table, piece, expected);
      REQUIRE(std::ranges::equal(merger->merge({&piece, 1})[0], expected));
    }
  }
}

TEST_CASE("dividing pieces between wide characters changes none of GPT-2's ids") {
  const auto tokenizer = load_tokenizer({});
  Ranks ranks;
  for (TokenId id = 0; id < *tokenizer->vocabulary().eos; ++id)
    ranks.emplace(tokenizer->vocabulary().bytes(id), id);
  const auto encoder = tokenizer->make_encoder();
  std::mt19937 random(7);
  for (int i = 0; i < 1000; ++i) {
    const std::string text = test::random_text(random, random() % 40) + "ゼウスのドラゴン、молоко";
    Ids expected;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
      end = piece_end(Pattern::gpt2, text, at);
      append_by_definition(ranks, text.substr(at, end - at), expected);
    }
    CAPTURE(escaped(text));
    REQUIRE(encoder->ids_of(text) == expected);
  }
}

std::vector<std::unique_ptr<Tokenizer>> stacks_of_stages() {
  std::vector<std::unique_ptr<Tokenizer>> stacks;
  stacks.push_back(load_tokenizer({.allow_special = true}));
  stacks.push_back(load_tokenizer({.lowercase = true}));
  stacks.push_back(with_normalizer(load_tokenizer({}), prefixer({})));
  stacks.push_back(with_splitter(with_normalizer(load_tokenizer({}), prefixer({.after_splitter = true})),
                                 digit_splitter(true)));
  stacks.push_back(with_splitter(load_tokenizer({}), digit_splitter(false)));
  const std::vector<AddedToken> added = {{"  ", 1, false},
                                         {"a1", 2, false, true},
                                         {"==", 3, false, false, true},
                                         {"é.", 4, false},
                                         {"\n/", 5, false, true, true}};
  for (const bool compatibility : {false, true}) {
    const auto special = std::make_shared<SpecialText>(false, Log::silent());
    stacks.push_back(
        with_normalizer(with_added_tokens(load_tokenizer({}), added, special), composer(compatibility)));
  }
  stacks.push_back(with_added_tokens(load_tokenizer({}), added,
                                     std::make_shared<SpecialText>(false, Log::silent()),
                                     {.inner_ignores_start = true}));
  return stacks;
}

TEST_CASE("encode(left) + encode(right) = encode(whole) at every cut of every stage") {
  std::mt19937 random(5);
  for (const auto& tokenizer : stacks_of_stages()) {
    const auto encoder = tokenizer->make_encoder();
    int cuts = 0;
    for (int i = 0; i < 6000; ++i) {
      const std::string text = test::random_text(random, 1 + random() % 30);
      const std::size_t start = random() % text.size();
      const std::size_t cut = tokenizer->last_cut(text.substr(start, random() % 40));
      if (cut == 0) continue;
      ++cuts;
      Ids joined = encoder->ids_of(text.substr(0, start + cut));
      for (const TokenId id : encoder->ids_of(text.substr(start + cut), TextStart::cut)) joined.push_back(id);
      CAPTURE(escaped(text), start, cut);
      REQUIRE(joined == encoder->ids_of(text));
    }
    CHECK(cuts > 300);
  }
}

TEST_CASE("texts encoded together give what each gives alone") {
  std::mt19937 random(8);
  for (const auto& tokenizer : stacks_of_stages()) {
    const auto alone = tokenizer->make_encoder();
    std::vector<Buffer<char>> texts;
    Ids expected;
    std::vector<std::size_t> expected_ends;
    for (int i = 0; i < 3000; ++i) {
      const std::size_t most = i / 500 == 2 ? 2 : i % 100 == 0 ? 3000 : 12;
      texts.emplace_back(test::random_text(random, random() % most));
      for (const TokenId id : alone->ids_of(PaddedText(texts.back()))) expected.push_back(id);
      expected_ends.push_back(expected.size());
    }
    for (const bool with_spans : {false, true}) {
      Buffer<TokenId> ids;
      Buffer<TextSpan> spans;
      std::vector<std::size_t> ends(texts.size());
      tokenizer->make_encoder()->encode_each(std::vector<PaddedText>(texts.begin(), texts.end()), ids,
                                             with_spans ? &spans : nullptr, ends.data(), TextStart::document);
      REQUIRE(std::ranges::equal(ids, expected));
      REQUIRE((ends == expected_ends));
    }
  }
}

TEST_CASE("spans are in order and inside the text, and asking for them changes no id") {
  std::mt19937 random(6);
  for (const auto& tokenizer : stacks_of_stages()) {
    const auto encoder = tokenizer->make_encoder();
    for (int i = 0; i < 500; ++i) {
      const std::string text = test::random_text(random, random() % 60);
      Buffer<TokenId> ids;
      Buffer<TextSpan> spans;
      encoder->encode(Buffer<char>(text), ids, &spans);
      CAPTURE(escaped(text));
      REQUIRE(std::ranges::equal(ids, encoder->ids_of(text)));
      REQUIRE(spans.size() == ids.size());
      REQUIRE(std::ranges::is_sorted(spans, {}, &TextSpan::start));
      REQUIRE(std::ranges::all_of(
          spans, [&](TextSpan span) { return span.start <= span.end && span.end <= text.size(); }));
    }
  }
}

}  // namespace
}  // namespace tessera
