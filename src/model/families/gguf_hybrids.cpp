// The GGUF architectures in which some layers may have another mixer than attention.
#include <cmath>
#include <string>

#include "model/families/families.h"
#include "model/families/gguf_architectures.h"

namespace tessera {

void respell_qwen3_5(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  const std::size_t value_heads = metadata.size("ssm.time_step_rank");
  fields.update(
      {{"num_key_value_heads", metadata.size("attention.head_count_kv")},
       {"intermediate_size", metadata.size("feed_forward_length", 0, 0)},
       {"shared_expert_intermediate_size", metadata.size("expert_shared_feed_forward_length", 0, 0)},
       {"partial_rotary_factor", rotary_share(model)},
       {"full_attention_interval", metadata.size("full_attention_interval", 4)},
       {"linear_conv_kernel_dim", metadata.size("ssm.conv_kernel")},
       {"linear_key_head_dim", metadata.size("ssm.state_size")},
       {"linear_num_key_heads", metadata.size("ssm.group_count")},
       {"linear_num_value_heads", value_heads},
       {"linear_value_head_dim", metadata.size("ssm.inner_size") / value_heads}});
  if (metadata.has("attention.recurrent_layers"))
    fields["layer_types"] = layer_types_by(model, "attention.recurrent_layers", 1, "linear_attention");
}

void respell_lfm2(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  metadata.require("rope.dimension_count", {fields["head_dim"]});
  metadata.refuse({"attention.sliding_window"});
  const Json types = layer_types_by(model, "attention.head_count_kv", 0, "conv");
  fields.update({{"layer_types", types},
                 {"num_key_value_heads", one_size(model, "attention.head_count_kv")},
                 {"intermediate_size", metadata.size("feed_forward_length")},
                 {"block_auto_adjust_ff_dim", false},
                 {"conv_L_cache", metadata.size("shortconv.l_cache")},
                 {"norm_eps", fields["rms_norm_eps"]}});
}

// The converter gives a Granite 4 without Mamba-2 layers the architecture of Granite 3, so they are read
// alike.
void respell_granite(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  const bool has_rope = metadata.flag("rope.scaling.finetuned", true);
  if (has_rope) metadata.require("rope.dimension_count", {fields["head_dim"]});
  const bool has_experts = fields.contains("num_experts");
  const std::size_t mlp_width = metadata.size("feed_forward_length");
  const std::size_t shared_width = metadata.size("expert_shared_feed_forward_length", 0, 0);
  fields.update({{"position_embedding_type", has_rope ? "rope" : "nope"},
                 {"layer_types", layer_types_by(model, "attention.head_count_kv", 0, "mamba")},
                 {"num_key_value_heads", one_size(model, "attention.head_count_kv")},
                 {"num_local_experts", metadata.size("expert_count", 0, 0)},
                 {"intermediate_size", mlp_width},
                 {"shared_intermediate_size", has_experts || shared_width != 0 ? shared_width : mlp_width},
                 {"attention_multiplier", 1 / std::sqrt(fields["head_dim"].get<double>())},
                 {"mamba_n_heads", 1}});
  copy_unless_zero(model, "attention.scale", "attention_multiplier");
  copy_unless_zero(model, "embedding_scale", "embedding_multiplier");
  copy_unless_zero(model, "residual_scale", "residual_multiplier");
  copy_unless_zero(model, "logit_scale", "logits_scaling");
  if (!ConfigFile(fields).lists("layer_types", "mamba")) return;

  const std::size_t inner = metadata.size("ssm.inner_size");
  const std::size_t width = metadata.size("embedding_length");
  require_multiple(inner, "ssm.inner_size", width, "embedding_length");
  fields.update({{"mamba_expand", inner / width},
                 {"mamba_n_heads", metadata.size("ssm.time_step_rank")},
                 {"mamba_n_groups", metadata.size("ssm.group_count")},
                 {"mamba_d_state", metadata.size("ssm.state_size")},
                 {"mamba_d_conv", metadata.size("ssm.conv_kernel")}});
}

void respell_nemotron_h(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  const bool has_experts = fields.contains("num_experts");
  std::string pattern(count_layers(ConfigFile(fields)), 'M');
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (size_in_layer(metadata, "attention.head_count_kv", i, 0) != 0) pattern[i] = '*';
    if (size_in_layer(metadata, "feed_forward_length", i, 0) != 0) pattern[i] = has_experts ? 'E' : '-';
  }
  const std::size_t heads = metadata.size("ssm.time_step_rank");
  fields.update({{"hybrid_override_pattern", pattern},
                 {"num_key_value_heads", one_size(model, "attention.head_count_kv")},
                 {"intermediate_size", one_size(model, "feed_forward_length")},
                 {"layer_norm_epsilon", fields["rms_norm_eps"]},
                 {"mamba_num_heads", heads},
                 {"mamba_head_dim", metadata.size("ssm.inner_size") / heads},
                 {"n_groups", metadata.size("ssm.group_count")},
                 {"ssm_state_size", metadata.size("ssm.state_size")},
                 {"conv_kernel", metadata.size("ssm.conv_kernel")}});
  if (!has_experts) return;
  respell_sigmoid_experts(model);
  fields["moe_shared_expert_intermediate_size"] = metadata.size("expert_shared_feed_forward_length");
}

}  // namespace tessera
