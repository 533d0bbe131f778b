// DeepSeek-V3, and GLM-4.5, which has its experts with ordinary attention.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// The first layers are dense.
DecoderConfig deepseek_like(const ConfigFile& file, const MixerSpec& mixer) {
  file.require("moe_layer_freq", {1});
  ExpertsSpec experts = read_experts(file, "moe_intermediate_size");
  experts.router = read_sigmoid_router(file, "mlp.gate", experts);
  experts.shared = experts.expert;
  experts.shared->module = "mlp.shared_experts";
  experts.shared->width *= file.size("n_shared_experts", 1);

  DecoderConfig config = llama_like(file, mixer, experts);
  const std::size_t layers = config.layers.size();
  for (std::size_t i = 0; i < std::min(layers, file.size("first_k_dense_replace", {}, 0)); ++i)
    config.layers[i].feed_forward = read_dense(file);
  leave_out_further_layers(config,
                           file.size("num_nextn_predict_layers", file.size("num_mtp_layers", 1, 0), 0));
  return config;
}

}  // namespace

DecoderConfig deepseek_v3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 4096},
                                               {"first_k_dense_replace", 3},
                                               {"n_group", 8},
                                               {"topk_group", 4},
                                               {"routed_scaling_factor", 2.5},
                                               {"q_lora_rank", 1536},
                                               {"rope_interleave", true}});
  LatentAttentionSpec attention{.heads = file.size("num_attention_heads"),
                                .query_rank = file.size("q_lora_rank", 0),
                                .key_value_rank = file.size("kv_lora_rank", 512),
                                .plain_width = file.size("qk_nope_head_dim", 128),
                                .rotary_width = file.size("qk_rope_head_dim", 64),
                                .value_width = file.size("v_head_dim", 128),
                                .bias = file.flag("attention_bias", false)};
  file.require("num_key_value_heads", {attention.heads});
  const ConfigFile rope = rope_parameters(file);
  rope.require("rope_type", {"default", "yarn"});
  attention.rope = read_rope(rope, attention.rotary_width);
  attention.rope.adjacent_pairs = file.flag("rope_interleave", false);
  attention.divisor = std::sqrt(attention.plain_width + attention.rotary_width);
  if (rope.text("rope_type", "") == "yarn")
    attention.divisor /= std::pow(yarn_gain(rope.positive("factor"), rope.positive("mscale_all_dim", 0)), 2);
  return deepseek_like(file, attention);
}

DecoderConfig glm4_moe_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 131072},
                                               {"num_key_value_heads", 8},
                                               {"rms_norm_eps", 1e-5},
                                               {"first_k_dense_replace", 1},
                                               {"partial_rotary_factor", 0.5}});
  AttentionSpec attention = rotary_attention(file, PartialRope::allowed);
  attention.bias = file.flag("attention_bias", false);
  if (file.flag("use_qk_norm", false)) attention = with_head_norms(attention);
  return deepseek_like(file, attention);
}

}  // namespace tessera
