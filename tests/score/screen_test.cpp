// The screens of other CPUs, which the command line cannot choose here. tests/cli/test_score_screen.py has
// more kinds of input for this CPU's.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "linalg/backends.h"
#include "score/scorer.h"
#include "score/screen/shortlist.h"
#include "support/catch.h"

using namespace tessera;

namespace {

constexpr std::size_t kStates = 24;
constexpr std::size_t kWidth = 40;
constexpr std::size_t kEntries = 3000;

// Tokens range from flat to nearly certain. Two thirds of the rows are one row, but for `spread`.
struct TestHead {
  explicit TestHead(float spread) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      weights[i] = normal(random);
      if (i >= weights.size() / 3) weights[i] = weights[i % kWidth] + spread * weights[i];
    }
    for (std::size_t token = 0; token < kStates; ++token) {
      targets.push_back({token, static_cast<std::uint32_t>(random() % kEntries)});
      for (std::size_t k = 0; k < kWidth; ++k)
        hidden[token * kWidth + k] =
            normal(random) * 0.01F * static_cast<float>(1 + token * token) + 0.1F * weights[k];
      const float* state = &hidden[token * kWidth];
      std::vector<double>& row = logits.emplace_back();
      for (const float* w = weights.data(); row.size() < kEntries; w += kWidth)
        row.push_back(std::inner_product(w, w + kWidth, state, 0.0));
    }
  }

  void check(const ScorerOptions& options) const {
    ThreadPool pool(3);
    const auto scorer =
        make_hidden_scorer(MatrixView::of(weights.data(), kEntries, kWidth, kWidth), {}, options, pool);
    const TargetScores scores =
        finish(scorer->score(MatrixView::of(hidden.data(), kStates, kWidth, kWidth), targets), kEntries);
    for (std::size_t token = 0; token < kStates; ++token) {
      const std::vector<double>& row = logits[token];
      const double own = row[targets[token].id];
      const auto above = [&](double threshold) {
        return std::ranges::count_if(row, [&](double z) { return z > threshold; });
      };
      double sum = 0;
      for (const double z : row) sum += std::exp(z);
      CAPTURE(token);
      CHECK(std::abs(scores.tokens[token].nll - (std::log(sum) - own)) < 2e-3);
      CHECK(above(row[scores.top(token)[0].id] + 1e-4) == 0);
      CHECK(
          (above(own + 1e-4) < scores.tokens[token].rank && scores.tokens[token].rank <= above(own - 1e-4)));
    }
  }

  std::vector<float> weights = std::vector<float>(kEntries * kWidth);
  std::vector<float> hidden = std::vector<float>(kStates * kWidth);
  std::vector<Target> targets;
  std::vector<std::vector<double>> logits;
};

struct Messages : Log {
  void write(Level /*level*/, std::string_view message) override { text.append(message).append("\n"); }
  std::string text;
};

}  // namespace

TEST_CASE("every coarse back end keeps the bound as a screen") {
  const float spread = GENERATE(0.0F, 1e-3F, 1.0F);
  const TestHead head(spread);
  for (const MatmulBackend* backend : matmul_backends()) {
    const Precision precision = backend->traits().precision;
    if ((precision != Precision::bf16 && precision != Precision::i16) || !backend->runs_at(cpu_level()))
      continue;
    CAPTURE(backend->traits().name);
    Messages log;
    head.check(
        {.details = true, .top_k = 2, .log = &log, .level = backend->traits().level, .screens = {backend}});
    // A screen that left every token to f32 would keep the bound too.
    CAPTURE(spread, log.text);
    CHECK(log.text.find(fmt::format("back end {}\n", backend->traits().name)) != std::string::npos);
    if (spread == 1) CHECK(log.text.find("24 of 24") == std::string::npos);
  }
}

TEST_CASE("as on AMX, a bf16 screen settles some tokens and leaves the others to i16") {
  Messages log;
  const BackendList screens = {&choose_backend(Precision::bf16), &choose_backend(Precision::i16)};
  TestHead(1).check({.details = true, .top_k = 1, .log = &log, .screens = screens});
  CAPTURE(log.text);
  CHECK(log.text.find(" of 24 tokens are scored again with i16") != std::string::npos);
  CHECK(log.text.find("24 of 24") == std::string::npos);
  CHECK(log.text.find("again with f32") == std::string::npos);
}

TEST_CASE("a shortlist keeps the highest priorities, and the lowest ids on a tie, in any order") {
  std::vector<std::uint32_t> ids(500);
  std::iota(ids.begin(), ids.end(), 0);
  std::mt19937 random(2);
  Shortlist list;
  for (int round = 0; round < 20; ++round) {
    std::shuffle(ids.begin(), ids.end(), random);
    list.reset(7, 0);
    for (const std::uint32_t id : ids) list.offer({static_cast<float>(id % 100), id, 0});
    std::vector<std::uint32_t> kept;
    for (const Shortlist::Entry& entry : list.finish()) kept.push_back(entry.id);
    CHECK(kept == std::vector<std::uint32_t>{99, 199, 299, 399, 499, 98, 198});
    CHECK(list.threshold() == 98);
  }
}
