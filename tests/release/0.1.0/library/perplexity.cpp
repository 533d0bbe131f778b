// Tokenizes a text, and scores it under a model that knows one thing: words come back.
#include <tessera/score.h>
#include <tessera/tokenizer.h>

#include <cstdio>

int main() {
  const tessera::Tokenizer gpt2;
  const std::vector<tessera::TokenId> ids = gpt2.encode("A rose is a rose is a rose");
  const std::span targets = std::span(ids).subspan(1);

  // Row i predicts token i + 1, and favours the tokens up to i.
  const std::size_t vocabulary = gpt2.vocab_size();
  std::vector<float> logits(targets.size() * vocabulary);
  for (std::size_t row = 0; row < targets.size(); ++row) {
    for (const tessera::TokenId seen : std::span(ids).first(row + 1)) logits[row * vocabulary + seen] = 10;
  }

  const tessera::Scores scores = tessera::score_logits({logits, vocabulary}, targets);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    std::printf("%5.2f%s\n", scores.nll[i], gpt2.decode(targets.subspan(i, 1)).c_str());
  }
  std::printf("perplexity %.1f\n", scores.perplexity);
}
