#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// The norms of queries and keys span all heads.
AttentionSpec olmo_attention(const ConfigFile& file, AttentionSpec attention) {
  attention.bias = attention.out_bias = file.flag("attention_bias", false);
  attention.norm_each_head = false;
  return with_head_norms(attention);
}

// Its norms follow each branch, and none comes before.
DecoderConfig olmo2_like(const ConfigFile& file, const AttentionSpec& attention) {
  DecoderConfig config = llama_like(file.with_defaults({{"rms_norm_eps", 1e-5}}),
                                    olmo_attention(file, attention), read_dense(file));
  for (LayerSpec& layer : config.layers) {
    layer.around_mixer = {.out_norm = "post_attention_layernorm"};
    layer.around_feed_forward = {.out_norm = "post_feedforward_layernorm"};
  }
  return config;
}

}  // namespace

DecoderConfig olmo2_config(const ConfigFile& file) { return olmo2_like(file, rotary_attention(file)); }

DecoderConfig olmo3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"sliding_window", 4096}});
  file.refuse({"partial_rotary_factor"});
  // Releases of transformers disagree on whether another value reaches the sliding layers.
  constexpr double kTheta = 5e5;
  if (!file.section("rope_parameters").section("sliding_attention").has("rope_theta"))
    file.require("rope_theta", {kTheta});
  DecoderConfig config = olmo2_like(file, read_attention(file));
  read_sliding_layers(
      file, [](std::size_t layer) { return layer % 4 != 3; }, config);
  read_rope_by_layer_type(file, file.positive("rope_theta", kTheta), kTheta, config);
  return config;
}

DecoderConfig olmoe_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 4096}, {"rms_norm_eps", 1e-5}});
  AttentionSpec attention = olmo_attention(file, rotary_attention(file));
  attention.clip = static_cast<float>(file.positive("clip_qkv", 0));
  ExpertsSpec experts = read_experts(file, "intermediate_size");
  experts.router.normalize = file.flag("norm_topk_prob", false);
  return llama_like(file, attention, experts);
}

}  // namespace tessera
