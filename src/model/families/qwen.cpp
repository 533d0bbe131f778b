#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

DecoderConfig qwen_like(const ConfigFile& file, const AttentionSpec& attention) {
  DecoderConfig config = llama_like(file, attention, read_dense(file));
  const std::size_t first = file.size("max_window_layers", 28, 0);
  read_switched_sliding_layers(
      file.with_defaults({{"sliding_window", 4096}}), [&](std::size_t layer) { return layer >= first; },
      config);
  return config;
}

AttentionSpec qwen3_attention(const ConfigFile& file, PartialRope partial = PartialRope::refused) {
  AttentionSpec attention = with_head_norms(rotary_attention(file, partial));
  attention.bias = attention.out_bias = file.flag("attention_bias", false);
  return attention;
}

DecoderConfig qwen_with_experts(const ConfigFile& file, const AttentionSpec& attention,
                                const ExpertsSpec& experts) {
  DecoderConfig config = llama_like(file, attention, experts);
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    if (file.lists("mlp_only_layers", i) || (i + 1) % file.size("decoder_sparse_step", 1) != 0)
      config.layers[i].feed_forward = read_dense(file);
  }
  return config;
}

// The families from Qwen3-Next on have a gated delta rule in most layers, and gated attention in the others.
ConfigFile with_hybrid_defaults(const ConfigFile& file, std::size_t key_value_heads) {
  file.require("attn_output_gate", {true});
  file.require("output_gate_type", {"silu", "swish"});
  return file.with_defaults({{"max_position_embeddings", 32768},
                             {"num_key_value_heads", key_value_heads},
                             {"head_dim", 256},
                             {"partial_rotary_factor", 0.25}});
}

AttentionSpec gated_attention(const ConfigFile& file) {
  AttentionSpec attention = qwen3_attention(file, PartialRope::allowed);
  attention.gated = true;
  return attention;
}

ExpertsSpec experts_with_gated_shared(const ConfigFile& file) {
  ExpertsSpec experts = read_experts(file, "moe_intermediate_size");
  experts.shared = DenseSpec{.module = "mlp.shared_expert",
                             .width = file.size("shared_expert_intermediate_size"),
                             .activation = experts.expert.activation};
  experts.shared_gate = "mlp.shared_expert_gate";
  return experts;
}

DecoderConfig with_delta_rule(const ConfigFile& file, DecoderConfig config, bool fused_by_head = false) {
  const DeltaRuleSpec delta{.key_heads = file.size("linear_num_key_heads", 16),
                            .value_heads = file.size("linear_num_value_heads", 32),
                            .key_width = file.size("linear_key_head_dim", 128),
                            .value_width = file.size("linear_value_head_dim", 128),
                            .taps = file.size("linear_conv_kernel_dim", 4),
                            .activation = file.activation("hidden_act", "silu"),
                            .fused_by_head = fused_by_head};
  require_multiple(delta.value_heads, "linear_num_value_heads", delta.key_heads, "linear_num_key_heads");
  read_recurrent_layers(
      file, [&](std::size_t layer) { return (layer + 1) % file.size("full_attention_interval", 4) != 0; },
      delta, config);
  config.style.gain_offset = 1;
  return config;
}

}  // namespace

DecoderConfig qwen2_config(const ConfigFile& given) {
  const ConfigFile file =
      given.with_defaults({{"num_key_value_heads", 32}, {"max_position_embeddings", 32768}});
  AttentionSpec attention = rotary_attention(file);
  attention.bias = true;
  return qwen_like(file, attention);
}

DecoderConfig qwen2_5_vl_config(const ConfigFile& file) {
  return qwen2_config(file.with_defaults(
      {{"num_key_value_heads", 8}, {"rms_norm_eps", 1e-5}, {"rope_theta", 1e6}, {"max_window_layers", 80}}));
}

DecoderConfig qwen3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 32}, {"max_position_embeddings", 32768}, {"head_dim", 128}});
  return qwen_like(file, qwen3_attention(file));
}

DecoderConfig qwen3_vl_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"num_key_value_heads", 32},
                                               {"max_position_embeddings", 128000},
                                               {"head_dim", 128},
                                               {"rope_theta", 5e5}});
  file.refuse({"use_sliding_window"});
  return llama_like(file, qwen3_attention(file), read_dense(file));
}

DecoderConfig qwen3_moe_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 4}, {"max_position_embeddings", 32768}, {"sliding_window", 4096}});
  AttentionSpec attention = qwen3_attention(file);
  if (file.flag("use_sliding_window", false)) attention.window = file.size("sliding_window", 0);
  ExpertsSpec experts = read_experts(file, "moe_intermediate_size");
  experts.router.normalize = file.flag("norm_topk_prob", false);
  return qwen_with_experts(file, attention, experts);
}

DecoderConfig qwen3_vl_moe_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 16}, {"max_position_embeddings", 128000}, {"rope_theta", 5e5}});
  file.refuse({"use_sliding_window"});
  file.require("norm_topk_prob", {true});
  return qwen_with_experts(file, qwen3_attention(file), read_experts(file, "moe_intermediate_size"));
}

DecoderConfig qwen3_next_config(const ConfigFile& given) {
  const ConfigFile file = with_hybrid_defaults(given, 2);
  ExpertsSpec experts = experts_with_gated_shared(file);
  experts.router.normalize = file.flag("norm_topk_prob", true);
  return with_delta_rule(file, qwen_with_experts(file, gated_attention(file), experts),
                         /*fused_by_head=*/true);
}

DecoderConfig qwen3_5_config(const ConfigFile& given) {
  const ConfigFile file = with_hybrid_defaults(given, 4);
  return with_delta_rule(file, llama_like(file, gated_attention(file), read_dense(file)));
}

DecoderConfig qwen3_5_moe_config(const ConfigFile& given) {
  const ConfigFile file = with_hybrid_defaults(given, 2);
  file.refuse({"mlp_only_layers"});
  file.require("norm_topk_prob", {true});
  return with_delta_rule(file, llama_like(file, gated_attention(file), experts_with_gated_shared(file)));
}

}  // namespace tessera
