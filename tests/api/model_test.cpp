// A checkpoint whose weights are all 0, but for a final bias that makes the token " world" the likeliest
// whatever came before. Its losses can be worked out by hand.
#include "tessera/model.h"

#include <cmath>
#include <future>

#include "support/catch.h"
#include "support/scratch.h"

namespace {

constexpr std::size_t kVocabulary = 50257;
constexpr std::size_t kWorld = 995;
constexpr float kWorldsLogit = 10;

double loss_of_other() { return std::log(kVocabulary - 1 + std::exp(double{kWorldsLogit})); }
double loss_of_world() { return loss_of_other() - kWorldsLogit; }

void write_checkpoint(const tessera::test::Scratch& folder) {
  std::string header;
  std::vector<float> values;
  const auto add = [&](const std::string& name, std::size_t rows, std::size_t columns) {
    const std::size_t first = values.size();
    values.resize(first + std::max<std::size_t>(rows, 1) * columns);
    header += (header.empty() ? "{\"" : ",\"") + name + R"(":{"dtype":"F32","shape":[)" +
              (rows == 0 ? "" : std::to_string(rows) + ",") + std::to_string(columns) +
              R"(],"data_offsets":[)" + std::to_string(4 * first) + "," + std::to_string(4 * values.size()) +
              "]}";
    return first;
  };
  const auto add_module = [&](const std::string& name, std::size_t rows, std::size_t columns) {
    add(name + ".weight", rows, columns);
    return add(name + ".bias", 0, columns);
  };
  const std::size_t embeddings = add("wte.weight", kVocabulary, 4);
  add("wpe.weight", 8, 4);
  add_module("h.0.ln_1", 0, 4);
  add_module("h.0.attn.c_attn", 4, 12);
  add_module("h.0.attn.c_proj", 4, 4);
  add_module("h.0.ln_2", 0, 4);
  add_module("h.0.mlp.c_fc", 4, 16);
  add_module("h.0.mlp.c_proj", 16, 4);
  const std::size_t final_bias = add_module("ln_f", 0, 4);
  values[embeddings + 4 * kWorld] = kWorldsLogit;
  values[final_bias] = 1;

  const std::uint64_t size = (header += '}').size();
  folder.write("model.safetensors",
               std::string(reinterpret_cast<const char*>(&size), 8) + header +
                   std::string(reinterpret_cast<const char*>(values.data()), 4 * values.size()));
  folder.write(
      "config.json",
      R"({"model_type":"gpt2","vocab_size":50257,"n_positions":8,"n_embd":4,"n_head":1,"n_layer":1})");
}

}  // namespace

TEST_CASE("a model evaluates texts and continuations") {
  const tessera::test::Scratch folder;
  write_checkpoint(folder);
  const tessera::Model model(folder.folder(), {.tokenizer = "gpt2", .threads = 2});
  const std::vector<std::string> texts = {"Hello world", "", " world world world"};
  const auto near = [](double value) { return Approx(value).margin(2e-3); };

  auto other_thread = std::async(std::launch::async, [&] { return model.evaluate(texts, {.window = 2}); });
  for (const tessera::Evaluation& result : {model.evaluate(texts), other_thread.get()}) {
    CHECK(result.total.tokens == 5);
    CHECK(result.total.mean_nll == near((loss_of_other() + 4 * loss_of_world()) / 5));
    CHECK(result.total.accuracy == near(0.8));
    REQUIRE(result.per_document.size() == 3);
    CHECK(result.per_document[1].tokens == 0);
    CHECK(result.per_document[2].bits_per_byte == near(loss_of_world() / 6 / std::log(2)));
  }
  CHECK(model.evaluate(texts, {.stride = 4}).total.tokens == 3);

  const auto likelihoods = model.loglikelihood({{"Zebra", " world"}, {"", "Hello"}});
  REQUIRE(likelihoods.size() == 2);
  CHECK(likelihoods[0].log_probability == near(-loss_of_world()));
  CHECK(likelihoods[1].log_probability == near(-loss_of_other()));
  CHECK((likelihoods[0].is_greedy && !likelihoods[1].is_greedy));

  CHECK_THROWS_WITH(model.evaluate(texts, {.window = 9}), Mentions("window 9 is more than"));
  CHECK_THROWS_WITH(model.loglikelihood({{"Hello", ""}}),
                    Mentions("requests[0]: the continuation has no tokens"));
  CHECK_THROWS_AS(tessera::Model(folder.path("absent")), tessera::Error);
}
