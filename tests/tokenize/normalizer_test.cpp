#include "base/escape.h"
#include "random_text.h"
#include "support/catch.h"
#include "tokenize/formats/formats.h"
#include "tokenize/load.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

std::vector<std::unique_ptr<Normalizer>> each_normalizer() {
  std::vector<std::unique_ptr<Normalizer>> all;
  all.push_back(composer(true));
  all.push_back(decomposer(true));
  all.push_back(lowercaser());
  all.push_back(accent_stripper());
  all.push_back(bert_normalizer({}));
  all.push_back(sentencepiece_charsmap(""));
  all.push_back(replacer("==", ""));
  all.push_back(space_run_replacer("_"));
  all.push_back(stripper({true, true}, Blanks::whitespace));
  all.push_back(word_spacer());
  all.push_back(prefixer({.unless_present = false}));
  return all;
}

TEST_CASE("each normalizer finds cuts, and they change no id") {
  std::mt19937 random(9);
  for (std::unique_ptr<Normalizer>& normalizer : each_normalizer()) {
    const auto tokenizer = with_normalizer(load_tokenizer({}), std::move(normalizer));
    const auto encoder = tokenizer->make_encoder();
    int cuts = 0;
    for (int i = 0; i < 2000; ++i) {
      const std::string text = test::random_text(random, 1 + random() % 30);
      const std::size_t start = random() % text.size();
      const std::size_t cut = tokenizer->last_cut(text.substr(start, random() % 40));
      if (cut == 0) continue;
      ++cuts;
      std::vector<TokenId> joined = encoder->ids_of(text.substr(0, start + cut));
      for (const TokenId id : encoder->ids_of(text.substr(start + cut), TextStart::cut)) joined.push_back(id);
      CAPTURE(escaped(text), start, cut);
      REQUIRE(joined == encoder->ids_of(text));
    }
    CHECK(cuts > 100);
  }
}

TEST_CASE("text whose every character a normalizer changes can still be cut") {
  const auto bert = build_tokenizer(read_vocab_txt("[UNK]\n", {}), false);
  for (const std::string_view word : {"猫", "É\n"}) {
    std::string text;
    for (int i = 0; i < 1000; ++i) text += word;
    CHECK(bert->last_cut(text) > text.size() - 20);
  }
}

TEST_CASE("each line of a vocab.txt has an id, however the file was saved") {
  const auto bert = build_tokenizer(read_vocab_txt("\xEF\xBB\xBF[UNK]\r\n\r\ncat\r\n##s", {}), false);
  CHECK(bert->make_encoder()->ids_of("Cats, cat") == std::vector<TokenId>{2, 3, 0, 2});
}

}  // namespace
}  // namespace tessera
