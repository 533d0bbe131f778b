// The sharing of rows in a batch, and passes that stop, fork and go on.
#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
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

// Three layers. `last_seed` changes the last of them alone.
std::unique_ptr<Decoder> random_decoder(unsigned last_seed) {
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
    for (const char* module : {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj",
                               "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}) {
      add(layer + module, {kWidth, kWidth}, layer == "layers.2." ? last_seed : 0);
    }
  }
  const LayerSpec layer{.mixer = AttentionSpec{.heads = 2, .key_value_heads = 2, .head_width = 4},
                        .feed_forward = DenseSpec{.width = kWidth}};
  const DecoderConfig config{
      .vocabulary = 300, .width = kWidth, .layers = {layer, layer, layer}, .tied_head = true};
  return std::make_unique<Decoder>(ModelInfo(), config, weights, Precision::f32);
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
