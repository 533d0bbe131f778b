// Gemma 4's per-layer embeddings. Each layer makes its own from the ids, so a pass need not carry them all.
#include <cmath>
#include <numbers>

#include "model/feed_forwards/feed_forward.h"

namespace tessera {
namespace {

Embedding scaled_embedding(const Modules& root, const std::string& name, const Shape& shape,
                           std::size_t width) {
  return {root.weights.take_table(name, shape), static_cast<float>(std::sqrt(width))};
}

class LayerInput final : public FeedForward {
 public:
  LayerInput(const LayerInputSpec& spec, const Modules& layer, const Modules& root)
      : spec_(spec),
        tokens_(scaled_embedding(root, "embed_tokens", {spec.vocabulary, layer.width}, layer.width)),
        own_tokens_(scaled_embedding(root, "embed_tokens_per_layer",
                                     {spec.vocabulary, spec.layers * spec.width}, spec.width)),
        projection_(root.store.linears.emplace_back(
            root.weights.take_table("per_layer_model_projection", {spec.layers * spec.width, layer.width})
                .rows(spec.layer * spec.width, spec.width),
            Buffer<float>())),
        norm_(root.norm("per_layer_projection_norm", spec.width)),
        gate_(layer.linear("per_layer_input_gate", {layer.width, spec.width})),
        out_(layer.linear("per_layer_projection", {spec.width, layer.width})) {
    if (spec.layer == 0) root.store.token_tables.push_back(own_tokens_.table);
  }

  void apply(const Step& step) const override {
    const Rows inputs = step.allocate(spec_.width);
    step.for_each_block([&](const Block& block) {
      Scratch& scratch = block.scratch;
      const Rows x = block.of(step.pass.x());
      const Rows embedded = scratch.normed.reset(block.count, x.width);
      const Rows input = block.of(inputs);
      for (std::size_t i = 0; i < block.count; ++i) {
        const std::size_t id = step.pass.batch().id(step.pass.batch_row(block.first + i));
        tokens_.look_up(id, embedded.row(i));
        own_tokens_.look_up(id, input.row(i), spec_.layer * spec_.width);
      }
      const Rows projected = projection_.apply(embedded, scratch.wide, scratch);
      scale_rows(projected, 1 / tokens_.scale);
      norm_.apply(projected);
      add_rows(projected, input);
      scale_rows(input, 1 / std::numbers::sqrt2_v<float>);

      const Rows gates = gate_.apply(x, scratch.wide, scratch);
      layer_kernels().gate(gates, input, spec_.activation);
      step.residual.add(out_, gates, x, scratch);
    });
  }

 private:
  LayerInputSpec spec_;
  Embedding tokens_;
  Embedding own_tokens_;
  const Linear& projection_;
  Norm norm_;
  const Linear& gate_;
  const Linear& out_;
};

}  // namespace

std::unique_ptr<FeedForward> open_feed_forward(const LayerInputSpec& spec, const Modules& layer) {
  return std::make_unique<LayerInput>(spec, layer, layer.root());
}

}  // namespace tessera
