// Expected values are closed forms, or the definitions in float64.
#include "tessera/score.h"

#include <cmath>
#include <random>

#include "support/catch.h"

using Floats = std::vector<float>;
using Targets = std::vector<tessera::TokenId>;

TEST_CASE("the summary of known probabilities") {
  // The targets have the probabilities 1/2 and 1/8. The last column is padding.
  const float l2 = std::log(2.0F);
  const Floats logits = {2 * l2, l2, l2, 99, NAN, NAN, NAN, NAN, 0, std::log(7.0F), -INFINITY, 99};
  const tessera::Scores scores = tessera::score_logits({logits, 4}, Targets{0, -100, 0}, {.vocab_size = 3});
  CHECK_THAT(scores.nll, Catch::Matchers::Approx(Floats{l2, 0, 3 * l2}));
  CHECK(scores.tokens == 2);
  CHECK(scores.sum_nll == Approx(4 * l2));
  CHECK(scores.mean_nll == Approx(2 * l2));
  CHECK(scores.standard_error == Approx(l2));
  CHECK(scores.perplexity == Approx(4));
  CHECK(scores.accuracy == 0.5);
  CHECK(scores.loss == Approx(2 * l2));

  const tessera::Scores none = tessera::score_logits({logits, 4}, Targets{7, 7, 7}, {.ignore_index = 7});
  CHECK(none.tokens == 0);
  CHECK(std::isnan(none.mean_nll));
  CHECK(tessera::score_logits({Floats{}, 4}, {}).nll.empty());
}

TEST_CASE("16-bit numbers are read as their type") {
  const std::vector<std::uint16_t> f16 = {0x3c00, 0x4000};  // 1 and 2
  const std::vector<std::uint16_t> bf16 = {0x3f80, 0x4000};
  const double expected = std::log(1 + std::exp(1.0));
  CHECK(tessera::score_logits(tessera::Matrix::f16(f16, 2), Targets{0}).sum_nll == Approx(expected));
  CHECK(tessera::score_logits(tessera::Matrix::bf16(bf16, 2), Targets{0}).sum_nll == Approx(expected));
}

TEST_CASE("bf16 precision rounds the inputs") {
  const Floats hidden = {257};  // 256 in bf16
  const Floats weights = {0, 1};
  const auto nll = [&](tessera::Precision precision) {
    return tessera::score_hidden({hidden, 1}, {{weights, 1}}, Targets{0}, {.precision = precision}).sum_nll;
  };
  CHECK(nll(tessera::Precision::f32) == Approx(257));
  CHECK(nll(tessera::Precision::bf16) == Approx(256));
}

TEST_CASE("hidden states score as in float64") {
  constexpr std::size_t kTokens = 37, kDepth = 29, kStored = 320, kVocabulary = 301;
  std::mt19937 random(1);
  const auto normal = [&](std::size_t count) {
    Floats values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    return values;
  };
  const Floats hidden = normal(kTokens * kDepth), weights = normal(kStored * kDepth), bias = normal(kStored);
  Targets targets(kTokens);
  for (tessera::TokenId& target : targets) target = static_cast<tessera::TokenId>(random() % kVocabulary);

  const tessera::Scores scores =
      tessera::score_hidden({hidden, kDepth}, {.weights = {weights, kDepth}, .bias = bias}, targets,
                            {.vocab_size = kVocabulary,
                             .logit_scale = 0.5,
                             .softcap = 6,
                             .z_loss = 0.01,
                             .label_smoothing = 0.1,
                             .precision = tessera::Precision::f32,
                             .token_tile = 7,
                             .vocab_tile = 53,
                             .threads = 3});

  double loss = 0;
  for (std::size_t row = 0; row < kTokens; ++row) {
    std::vector<double> z(bias.begin(), bias.begin() + kVocabulary);
    double sum_exp = 0, mean = 0;
    for (std::size_t id = 0; id < kVocabulary; ++id) {
      for (std::size_t d = 0; d < kDepth; ++d)
        z[id] += double{hidden[row * kDepth + d]} * weights[id * kDepth + d];
      z[id] = 6 * std::tanh(0.5 * z[id] / 6);
      sum_exp += std::exp(z[id]);
      mean += z[id] / kVocabulary;
    }
    const double lse = std::log(sum_exp);
    CHECK(scores.nll[row] == Approx(lse - z[targets[row]]).margin(5e-4));
    loss += 0.9 * (lse - z[targets[row]]) + 0.1 * (lse - mean) + 0.01 * lse * lse;
  }
  CHECK(scores.loss == Approx(loss / kTokens).margin(5e-4));
}

TEST_CASE("scoring refuses bad arguments") {
  using tessera::score_hidden;
  using tessera::score_logits;
  const Floats six(6);
  const Targets two = {0, 1};
  CHECK_THROWS_AS(score_logits({six, 0}, two), tessera::Error);
  CHECK_THROWS_WITH(score_logits({six, 4}, two), Mentions("whole rows"));
  CHECK_THROWS_WITH(score_logits({six, 2}, two), Mentions("[2] does not match the rows"));
  CHECK_THROWS_WITH(score_logits({six, 3}, Targets{0, 3}), Mentions("row 1: the target 3 is outside"));
  CHECK_THROWS_WITH(score_logits({six, 3}, Targets{-1, 0}), Mentions("row 0: the target -1 is outside"));
  CHECK_THROWS_WITH(score_logits({Floats{0, 0, 0, NAN}, 2}, two), Mentions("row 1: the logits hold NaN"));
  CHECK_THROWS_WITH(score_logits({six, 3}, two, {.vocab_size = 4}), Mentions("vocab_size"));
  CHECK_THROWS_WITH(score_logits({six, 3}, two, {.logit_scale = NAN}), Mentions("logit_scale"));
  CHECK_THROWS_WITH(score_logits({six, 3}, two, {.softcap = -1}), Mentions("softcap"));
  CHECK_THROWS_WITH(score_logits({six, 3}, two, {.z_loss = -1}), Mentions("z_loss"));
  CHECK_THROWS_WITH(score_logits({six, 3}, two, {.label_smoothing = 2}), Mentions("label_smoothing"));
  CHECK_THROWS_WITH(score_logits({six, 3}, two, {.threads = 100000}), Mentions("threads"));
  CHECK_THROWS_WITH(score_hidden({six, 3}, {{six, 2}}, two), Mentions("[V, 3]"));
  CHECK_THROWS_WITH(score_hidden({six, 3}, {{Floats{}, 3}}, two), Mentions("0 entries"));
  CHECK_THROWS_WITH(score_hidden({six, 3}, {{six, 3}, six}, two), Mentions("bias"));
}
