#include <algorithm>
#include <utility>
#include <vector>

#include "base/escape.h"
#include "random_text.h"
#include "support/catch.h"
#include "tokenize/split/code_set.h"
#include "tokenize/split/regex.h"

namespace tessera {
namespace {

using Pieces = std::vector<std::string>;

std::vector<Pattern> all_patterns() {
  std::vector<Pattern> patterns(kPatternCount);
  for (std::size_t i = 0; i < kPatternCount; ++i) patterns[i] = static_cast<Pattern>(i);
  return patterns;
}

Pieces pieces_of(const Splitter& splitter, std::string_view text) {
  // What lies in the padding must not matter.
  Buffer<char> padded(text);
  padded.append(std::string_view("\x80's \n\n  123"));
  Pieces pieces;
  for_each_piece(
      splitter, PaddedText(padded).substr(0, text.size()),
      [&](std::size_t start, std::size_t end) { pieces.emplace_back(text.substr(start, end - start)); });
  return pieces;
}

Pieces scalar_pieces(Pattern pattern, std::string_view text) {
  Pieces pieces;
  for (std::size_t at = 0; at < text.size(); at += pieces.back().size()) {
    pieces.emplace_back(text.substr(at, piece_end(pattern, text, at) - at));
  }
  return pieces;
}

// Each splitter divides the pieces of the one before.
Pieces pieces_in_turn(const std::vector<std::unique_ptr<Splitter>>& splitters, const std::string& text) {
  Pieces pieces{text};
  for (const auto& splitter : splitters) {
    for (const std::string& piece : std::exchange(pieces, {}))
      std::ranges::move(pieces_of(*splitter, piece), std::back_inserter(pieces));
  }
  return pieces;
}

TEST_CASE("the scalar and the vector splitters agree with PCRE2") {
  for (const Pattern pattern : all_patterns()) {
    std::vector<std::unique_ptr<Splitter>> oracle;
    for (const RegexSplit& split : splits_of(pattern)) oracle.push_back(regex_splitter(split));
    std::mt19937 random(1);
    for (int i = 0; i < 2500; ++i) {
      const std::string text = test::random_text(random, i % 100 == 0 ? 2000 : random() % 70);
      CAPTURE(pattern, escaped(text));
      const Pieces expected = pieces_in_turn(oracle, text);
      REQUIRE(scalar_pieces(pattern, text) == expected);
      for (const CpuLevel level : runnable_cpu_levels())
        REQUIRE(pieces_of(*pattern_splitter(pattern, level), text) == expected);
    }
  }
}

TEST_CASE("a cut changes no piece, whatever lies outside the window") {
  for (const Pattern pattern : all_patterns()) {
    const auto splitter = pattern_splitter(pattern);
    std::mt19937 random(2);
    int cuts = 0;
    for (int i = 0; i < 6000; ++i) {
      const std::string text = test::random_text(random, 1 + random() % 20);
      const std::size_t start = random() % text.size();
      const std::size_t cut = splitter->last_cut(text.substr(start, random() % 30));
      if (cut == 0) continue;
      ++cuts;
      Pieces joined = scalar_pieces(pattern, text.substr(0, start + cut));
      for (const std::string& piece : scalar_pieces(pattern, text.substr(start + cut)))
        joined.push_back(piece);
      CAPTURE(pattern, escaped(text), start, cut);
      REQUIRE(joined == scalar_pieces(pattern, text));
    }
    CHECK(cuts > 1500);
  }
}

TEST_CASE("a known row of splits becomes one splitter") {
  for (const Pattern pattern : all_patterns()) CHECK(splitters_for(splits_of(pattern)).size() == 1);
  std::vector<RegexSplit> splits = splits_of(Pattern::deepseek);
  splits.insert(splits.begin(), {"-"});
  CHECK(splitters_for(splits).size() == 2);
  splits.back().delimiters = Delimiters::removed;
  CHECK(splitters_for(splits).size() == 4);
}

TEST_CASE("the splitters' Han is Unicode's") {
  const CodeSet han = unicode_class("Han").value();
  for (char32_t code = 0; code <= CodeSet::kLast; ++code) {
    if (unicode::is_han(code) != han.contains(code)) FAIL(static_cast<unsigned>(code));
  }
}

// The example in the documentation of Hugging Face's SplitDelimiterBehavior.
TEST_CASE("delimiters go where Hugging Face puts them") {
  const auto split = [](Delimiters rule) {
    return pieces_of(*regex_splitter({"-", Dialect::oniguruma, rule}), "the-final--countdown");
  };
  CHECK(split(Delimiters::removed) == Pieces{"the", "final", "countdown"});
  CHECK(split(Delimiters::isolated) == Pieces{"the", "-", "final", "-", "-", "countdown"});
  CHECK(split(Delimiters::merged_with_previous) == Pieces{"the-", "final-", "-", "countdown"});
  CHECK(split(Delimiters::merged_with_next) == Pieces{"the", "-final", "-", "-countdown"});
  CHECK(split(Delimiters::contiguous) == Pieces{"the", "-", "final", "--", "countdown"});
}

}  // namespace
}  // namespace tessera
