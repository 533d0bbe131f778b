// Multi-head latent attention. Scoring keeps no cache, so keys and values are expanded for every head.
#include <optional>

#include "model/mixers/heads.h"
#include "model/mixers/mixer.h"

namespace tessera {
namespace {

// It gives each head's key and value in turn. GGUF has a stack for each of the two, that of keys transposed.
Linears open_up_projection(const LatentAttentionSpec& spec, const Modules& modules) {
  const std::size_t rank = spec.key_value_rank;
  if (!modules.has("k_b_proj.weight") && !modules.has("v_b_proj.weight"))
    return {{&modules.linear("kv_b_proj", {rank, spec.heads * (spec.plain_width + spec.value_width)})}};
  const WeightMatrix keys =
      modules.weights.take(modules.prefix + "k_b_proj.weight", {spec.heads, rank, spec.plain_width});
  const WeightMatrix values =
      modules.weights.take(modules.prefix + "v_b_proj.weight", {spec.heads, spec.value_width, rank});
  Linears up;
  for (std::size_t head = 0; head < spec.heads; ++head) {
    for (const WeightMatrix& matrix :
         {keys.rows(head * rank, rank).transposed(), values.rows(head * spec.value_width, spec.value_width)})
      up.parts.push_back(&modules.store.linears.emplace_back(matrix, Buffer<float>()));
  }
  return up;
}

class LatentAttention final : public Mixer {
 public:
  LatentAttention(const LatentAttentionSpec& spec, const Modules& modules)
      : spec_(spec),
        head_width_(spec.plain_width + spec.rotary_width),
        query_up_(spec.query_rank == 0
                      ? modules.linear("q_proj", {modules.width, spec.heads * head_width_})
                      : modules.linear("q_b_proj", {spec.query_rank, spec.heads * head_width_})),
        down_(modules.linear("kv_a_proj_with_mqa",
                             {modules.width, spec.key_value_rank + spec.rotary_width, spec.bias})),
        norm_(modules.norm("kv_a_layernorm", spec.key_value_rank)),
        up_(open_up_projection(spec, modules)),
        out_(modules.linear("o_proj", {spec.heads * spec.value_width, modules.width, spec.bias})),
        rotary_(modules.rotary(spec.rope)) {
    if (spec.query_rank == 0) return;
    query_down_ = &modules.linear("q_a_proj", {modules.width, spec.query_rank, spec.bias});
    query_norm_ = modules.norm("q_a_layernorm", spec.query_rank);
  }

  Rows mix(const Step& step) const override {
    const Batch& batch = step.pass.batch();
    rotary_.extend(batch);
    const Rows queries = step.allocate(query_up_.outputs());
    const KeysValues keys_values{spec_.heads,
                                 step.workspace.allocate(spec_.heads * batch.rows(), head_width_),
                                 step.workspace.allocate(spec_.heads * batch.rows(), spec_.value_width)};
    step.for_each_block([&](const Block& block) {
      const Rows in = step.input(block);
      project_queries(step, block, in, block.of(queries));
      project_keys_values(batch, block, in, keys_values);
    });
    return attend_batch(step, queries, keys_values, {.scale = static_cast<float>(1 / spec_.divisor)});
  }

  const Linear& output() const override { return out_; }

 private:
  void project_queries(const Step& step, const Block& block, Rows in, Rows queries) const {
    if (query_down_ != nullptr) {
      in = query_down_->apply(in, block.scratch.branch, block.scratch);
      query_norm_.apply(in);
    }
    step.project_queries(query_up_, block, in, queries);
    rotary_.rotate(queries.columns(spec_.plain_width, queries.width - spec_.plain_width), head_width_,
                   step.pass.batch(), block.first);
  }

  void project_keys_values(const Batch& batch, const Block& block, Rows in, const KeysValues& out) const {
    const Rows narrow = down_.apply(in, block.scratch.branch, block.scratch);
    const Rows latent = narrow.columns(0, spec_.key_value_rank);
    const Rows turned = narrow.columns(latent.width, spec_.rotary_width);
    norm_.apply(latent);
    rotary_.rotate(turned, turned.width, batch, block.first);
    const Rows wide = up_.apply(latent, block.scratch.wide, block.scratch);
    const std::size_t plain = spec_.plain_width;
    for (std::size_t head = 0, column = 0; head < spec_.heads; ++head, column += plain + spec_.value_width) {
      const Rows keys = block.of(out.keys(head));
      copy_rows(wide.columns(column, plain), keys);
      copy_rows(turned, keys.columns(plain, turned.width));
      copy_rows(wide.columns(column + plain, spec_.value_width), block.of(out.values(head)));
    }
  }

  LatentAttentionSpec spec_;
  std::size_t head_width_;
  const Linear* query_down_ = nullptr;
  Norm query_norm_{};
  const Linear& query_up_;
  const Linear& down_;
  Norm norm_;
  Linears up_;
  const Linear& out_;
  RotaryTable& rotary_;
};

}  // namespace

std::unique_ptr<Mixer> open_mixer(const LatentAttentionSpec& spec, const Modules& layer) {
  Modules modules = layer.within("self_attn");
  modules.style.norm_epsilon = 1e-6F;  // whatever the config says, as in transformers
  return std::make_unique<LatentAttention>(spec, modules);
}

}  // namespace tessera
