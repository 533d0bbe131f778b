// The sharing of rows in a batch, and passes that stop, fork and go on.
#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/decoder.h"
#include "support/catch.h"

namespace tessera {
namespace {

using Ids = std::vector<std::uint32_t>;

Ids counting(std::size_t count, std::uint32_t first = 0) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

// Three layers, the second with experts. `last_seed` changes the last of them alone.
std::unique_ptr<Decoder> random_decoder(unsigned last_seed, std::uint64_t memory = 1 << 30) {
  constexpr std::size_t kWidth = 8;
  Weights weights("weights", "config");
  const auto add = [&](const std::string& name, const Shape& shape, unsigned seed) {
    const auto values = std::make_shared<Buffer<float>>(count_of(shape));
    std::mt19937 random(seed + std::hash<std::string>()(name));
    for (float& value : *values) value = std::normal_distribution<float>(0, 0.3F)(random);
    const Tensor tensor{
        .shape = shape, .data = reinterpret_cast<const char*>(values->data()), .owner = values};
    weights.add(name + ".weight", {[tensor] { return Tensor(tensor); }});
  };
  add("embed_tokens", {300, kWidth}, 0);
  add("norm", {kWidth}, 0);
  for (const std::string layer : {"layers.0.", "layers.1.", "layers.2."}) {
    for (const char* module :
         {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj"})
      add(layer + module, {kWidth, kWidth}, layer == "layers.2." ? last_seed : 0);
  }
  std::vector<std::string> perceptrons = {"layers.0.mlp.", "layers.2.mlp."};
  for (int i = 0; i < 6; ++i) perceptrons.push_back("layers.1.mlp.experts." + std::to_string(i) + ".");
  for (const std::string& perceptron : perceptrons) {
    for (const char* module : {"gate_proj", "up_proj", "down_proj"})
      add(perceptron + module, {kWidth, kWidth}, 0);
  }
  add("layers.1.mlp.gate", {6, kWidth}, 0);
  const LayerSpec layer{.mixer = AttentionSpec{.heads = 2, .key_value_heads = 2, .head_width = 4},
                        .feed_forward = DenseSpec{.width = kWidth}};
  LayerSpec sparse = layer;
  sparse.feed_forward =
      ExpertsSpec{.count = 6, .active = 3, .expert = {.module = "mlp.experts", .width = kWidth}};
  const DecoderConfig config{
      .vocabulary = 300, .width = kWidth, .layers = {layer, sparse, layer}, .tied_head = true};
  return std::make_unique<Decoder>(ModelInfo(), config, weights, Precision::f32, memory);
}

std::vector<double> values_of(const MatrixView& states) {
  std::vector<double> values;
  for (std::size_t i = 0; i < states.rows * states.columns; ++i)
    values.push_back(states.at(i / states.columns, i % states.columns));
  return values;
}

}  // namespace

TEST_CASE("a sequence shares its start with any earlier one") {
  Batch batch(SIZE_MAX);
  batch.add(Ids{7, 8, 9}, Ids{1, 2});
  batch.add(Ids{8, 8}, Ids{1});
  batch.add(Ids{7, 8, 5, 6}, Ids{0, 3});
  batch.add(Ids{7, 8, 5}, Ids{2});
  batch.add(Ids{7, 8, 9, 8}, Ids{3});

  CHECK(batch.rows() == 8);
  REQUIRE(batch.branches().size() == 4);
  CHECK(batch.branches()[2].path == Ids{0, 1, 5, 6});
  CHECK(batch.branches()[2].count == 2);
  CHECK(batch.position(5) == 2);
  CHECK(batch.parent(3) == Batch::kRoot);
  CHECK(batch.parent(7) == 2);
  CHECK(Ids(batch.outputs().begin(), batch.outputs().end()) == Ids{1, 2, 4, 0, 6, 5, 7});
}

TEST_CASE("a long sequence shares nothing with a short one") {
  Batch batch(2);
  for (const Ids& ids : {Ids{7, 8}, Ids{7, 8, 9}, Ids{7}, Ids{7, 8, 5}}) batch.add(ids, Ids{});
  CHECK(batch.rows() == 6);
  CHECK_FALSE(batch.is_long(1));
  CHECK(batch.is_long(2));
}

TEST_CASE("choices join a context that is past the budget, up to a bound") {
  Batch batch(SIZE_MAX);
  Ids ids = counting(2101);
  batch.add(ids, Ids{2100});
  CHECK_FALSE(batch.has_room(Ids{0, 9, 9}, 2048));
  for (++ids.back(); batch.has_room(ids, 2048) && batch.rows() < 9999; ++ids.back())
    batch.add(ids, Ids{2100});
  CHECK(batch.rows() == 2101 + 2048);
}

TEST_CASE("any positions give the bits that all positions give") {
  ThreadPool pool(2);
  const auto model = random_decoder(0);
  Batch all(SIZE_MAX);
  all.add(counting(300), counting(300));
  const MatrixView states = model->forward(all, pool, {});
  const Ids wanted = {0, 3, 4, 130, 225, 226, 290};
  std::vector<double> expected;
  for (const std::uint32_t row : wanted)
    std::ranges::copy(values_of(states.row_range(row, 1)), std::back_inserter(expected));

  Batch some(SIZE_MAX);
  some.add(counting(140), Ids{});
  some.add(counting(300), wanted);
  CHECK(values_of(model->forward(some, pool, {})) == expected);
}

TEST_CASE("neither a lack of memory nor a release changes a bit") {
  ThreadPool pool(2);
  Batch batch(SIZE_MAX);
  batch.add(counting(100), counting(100));
  const std::vector<double> expected = values_of(random_decoder(0)->forward(batch, pool, {}));
  const auto model = random_decoder(0, GENERATE(1000, 100'000, 1 << 30));
  CHECK(values_of(model->forward(batch, pool, {})) == expected);
  CHECK(values_of(model->forward(batch, pool, {})) == expected);
  model->release();
  CHECK(values_of(model->forward(batch, pool, {})) == expected);
}

TEST_CASE("a pass tells its progress, and can be stopped inside a layer") {
  ThreadPool pool(1);
  const auto model = random_decoder(0, 1000);
  Batch batch(SIZE_MAX);
  batch.add(counting(30), counting(30));
  std::vector<double> shares;
  const std::vector<double> expected =
      values_of(model->forward(batch, pool, [&](double share) { shares.push_back(share); }));
  CHECK(std::ranges::is_sorted(shares));
  CHECK(std::ranges::count(shares, 0.25) > 6);
  CHECK(shares.back() == 0.75);

  const auto stop = [calls = 0](double share) mutable {
    if (share == 0.25 && ++calls == 6) throw std::runtime_error("stopped");
  };
  CHECK_THROWS_AS(model->forward(batch, pool, stop), std::runtime_error);
  CHECK(values_of(model->forward(batch, pool, {})) == expected);
}

TEST_CASE("a fork of a pass goes on in another model") {
  ThreadPool pool(2);
  const auto first = random_decoder(0);
  const auto second = random_decoder(1);
  Batch batch(SIZE_MAX);
  batch.add(counting(30), counting(10, 20));
  Workspace workspace(pool, first->backend());
  Pass pass = first->start(batch, workspace);
  first->advance(pass, workspace);
  first->advance(pass, workspace);
  Pass fork = pass.fork();
  first->advance(pass, workspace);
  second->advance(fork, workspace);

  const std::vector<double> own = values_of(first->finish(pass, workspace));
  const std::vector<double> forked = values_of(second->finish(fork, workspace));
  CHECK(own == values_of(first->forward(batch, pool, {})));
  CHECK(forked == values_of(second->forward(batch, pool, {})));
  CHECK(own != forked);
}

}  // namespace tessera
