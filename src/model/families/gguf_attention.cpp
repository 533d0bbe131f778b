// The GGUF architectures in which every layer has attention.
#include "base/error.h"
#include "model/families/families.h"
#include "model/families/gguf_architectures.h"

namespace tessera {
namespace {

void respell_widths(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  fields["num_key_value_heads"] =
      metadata.size("attention.head_count_kv", metadata.size("attention.head_count"));
  fields["intermediate_size"] = metadata.size("feed_forward_length");
}

// The pattern is a mark for each layer, or else says that one layer in so many sees the whole context.
void respell_sliding_layers(const GgufModel& model, std::size_t usual_period) {
  const auto& [metadata, weights, fields] = model;
  const char* key = "attention.sliding_window_pattern";
  if (metadata.has(key) && metadata.find(key)->is_array()) {
    fields["layer_types"] = layer_types_by(model, key, 1, "sliding_attention");
    return;
  }
  const std::size_t layers = count_layers(ConfigFile(fields));
  for (std::size_t i = 1; i <= layers; ++i)
    fields["layer_types"].push_back(i % metadata.size(key, usual_period) == 0 ? "full_attention"
                                                                              : "sliding_attention");
}

void respell_rope_by_layer_type(double sliding_theta, Json& fields) {
  fields["rope_scaling"]["rope_theta"] = fields["rope_theta"];
  fields["rope_parameters"] = {{"full_attention", fields["rope_scaling"]},
                               {"sliding_attention", {{"rope_theta", sliding_theta}}}};
  fields.erase("rope_scaling");
  fields.erase("rope_theta");
}

// The file does not hold this. Only the model of 27B, known by its layers, does not use the head's width.
void set_gemma_query_scale(const GgufModel& model, std::size_t layers_of_27b) {
  const auto& [metadata, weights, fields] = model;
  fields["query_pre_attn_scalar"] = fields["head_dim"];
  if (fields["num_hidden_layers"] == layers_of_27b)
    fields["query_pre_attn_scalar"] =
        metadata.size("embedding_length") / metadata.size("attention.head_count");
}

}  // namespace

void respell_llama(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  metadata.require("rope.dimension_count", {fields["head_dim"]});
  fields["num_key_value_heads"] =
      metadata.size("attention.head_count_kv", metadata.size("attention.head_count"));
  fields["intermediate_size"] = fields.contains("num_experts") ? fields["moe_intermediate_size"]
                                                               : Json(metadata.size("feed_forward_length"));
  if (fields["model_type"] == "llama" && fields.contains("num_experts")) fields["model_type"] = "mixtral";
}

void respell_gpt_oss(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_llama(model);
  metadata.require("attention.sliding_window_pattern", {2});
  metadata.require("rope.freq_base_swa", {fields["rope_theta"]});
  fields["sliding_window"] = metadata.size("attention.sliding_window");
}

void respell_smollm3(const GgufModel& model) {
  respell_llama(model);
  if (const Json* marks = model.metadata.find("attention.rope_pattern"))
    model.fields["no_rope_layers"] = *marks;
}

void respell_mistral3(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_llama(model);
  Json& rope = fields["rope_scaling"];
  rope["llama_4_scaling_beta"] = metadata.fraction("attention.temperature_scale", 0);
  const GgufModel in_rope{metadata, weights, rope};
  copy_unless_zero(in_rope, "rope.scaling.yarn_log_multiplier", "mscale_all_dim");
  rope["mscale"] = 1;
}

void respell_olmo2(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_llama(model);
  if (metadata.size("attention.sliding_window", 0, 0) == 0) return;
  fields["model_type"] = "olmo3";
  fields["sliding_window"] = metadata.size("attention.sliding_window");
  respell_sliding_layers(model, 4);
  respell_rope_by_layer_type(metadata.positive("rope.freq_base_swa", fields["rope_theta"].get<double>()),
                             fields);
}

void respell_olmoe(const GgufModel& model) {
  respell_llama(model);
  model.fields["norm_topk_prob"] = false;
}

void respell_glm4_moe(const GgufModel& model) {
  respell_widths(model);
  respell_sigmoid_experts(model);
  model.fields["partial_rotary_factor"] = rotary_share(model);
  model.fields["use_qk_norm"] = model.weights.contains("blk.0.attn_q_norm.weight");
}

// Newer files have the sizes of the latent vectors under the usual keys, and those of a head under others.
void respell_deepseek2(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  const std::size_t last = count_layers(ConfigFile(fields)) - 1;
  if (!metadata.has("expert_gating_func") && !weights.contains(fmt::format("blk.{}.exp_probs_b.bias", last)))
    fail_unsupported("DeepSeek-V2's router");
  respell_sigmoid_experts(model);
  const std::size_t turned = metadata.size("rope.dimension_count");
  const std::size_t key_width =
      metadata.size("attention.key_length_mla", metadata.size("attention.key_length"));
  if (key_width <= turned)
    fail("rope.dimension_count is not less than a head's width; convert the model again");
  fields.update(
      {{"intermediate_size", metadata.size("feed_forward_length")},
       {"q_lora_rank", nullptr},
       {"kv_lora_rank", metadata.size("attention.kv_lora_rank")},
       {"qk_rope_head_dim", turned},
       {"qk_nope_head_dim", key_width - turned},
       {"v_head_dim", metadata.size("attention.value_length_mla", metadata.size("attention.value_length"))}});
  copy_unless_zero(model, "attention.q_lora_rank", "q_lora_rank");

  // The file holds a tenth of mscale_all_dim, and lacks mscale, which is the same in DeepSeek's models.
  Json& rope = fields["rope_scaling"];
  const double tenth = metadata.fraction("rope.scaling.yarn_log_multiplier", 0);
  if (tenth != 0) rope["mscale"] = rope["mscale_all_dim"] = 10 * tenth;
}

void respell_phi3(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_widths(model);
  copy_unless_zero(model, "attention.sliding_window", "sliding_window");
  fields["partial_rotary_factor"] = rotary_share(model);
  Json& rope = fields["rope_scaling"];
  fields["original_max_position_embeddings"] = rope["original_max_position_embeddings"];
  if (!weights.contains("rope_factors_long.weight")) return;
  // The file's attn_factor, which applies to every architecture, is LongRoPE's.
  rope.update({{"rope_type", "longrope"},
               {"attention_factor", 1},
               {"long_factor", weights.peek("rope_factors_long.weight").floats()},
               {"short_factor", weights.peek("rope_factors_short.weight").floats()}});
}

void respell_gpt2(const GgufModel& model) {
  model.fields["n_inner"] = model.metadata.size("feed_forward_length");
  model.fields["layer_norm_epsilon"] = model.metadata.fraction("attention.layer_norm_epsilon");
}

void respell_gpt_neox(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_widths(model);
  fields.update({{"rotary_pct", rotary_share(model)},
                 {"rotary_emb_base", fields["rope_theta"]},
                 {"use_parallel_residual", metadata.flag("use_parallel_residual", true)},
                 {"layer_norm_eps", metadata.fraction("attention.layer_norm_epsilon")}});
}

void respell_gemma2(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_llama(model);
  metadata.require("rope.freq_base_swa", {fields["rope_theta"]});
  for (const char* cap : {"attn_logit_softcapping", "final_logit_softcapping"})
    copy_unless_zero(model, cap, cap);
  copy_unless_zero(model, "attention.sliding_window", "sliding_window");
  respell_sliding_layers(model, 2);
  set_gemma_query_scale(model, 46);
}

void respell_gemma3(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  respell_llama(model);
  copy_unless_zero(model, "final_logit_softcapping", "final_logit_softcapping");
  const std::size_t window = metadata.size("attention.sliding_window", 0, 0);
  fields["sliding_window"] = window;
  fields["sliding_window_pattern"] = window == 0 ? 1 : metadata.size("attention.sliding_window_pattern", 6);
  fields["rope_local_base_freq"] = metadata.positive("rope.freq_base_swa", 10000);
  set_gemma_query_scale(model, 62);
}

void respell_gemma4(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  const std::size_t sliding_width = metadata.size("attention.key_length_swa");
  metadata.require("rope.dimension_count", {fields["head_dim"]});
  for (const char* key : {"attention.value_length_swa", "rope.dimension_count_swa"})
    metadata.require(key, {sliding_width});
  copy_unless_zero(model, "final_logit_softcapping", "final_logit_softcapping");
  const Json types = layer_types_by(model, "attention.sliding_window_pattern", 1, "sliding_attention");
  for (std::size_t i = 0; i < types.size(); ++i) {
    fields["per_layer_config"][std::to_string(i)] = {
        {"head_dim", types[i] == "sliding_attention" ? Json(sliding_width) : fields["head_dim"]},
        {"num_key_value_heads", size_in_layer(metadata, "attention.head_count_kv", i)}};
  }
  const std::size_t mlp_width = size_in_layer(metadata, "feed_forward_length", 0);
  fields.update(
      {{"layer_types", types},
       {"intermediate_size", mlp_width},
       {"use_double_wide_mlp", size_in_layer(metadata, "feed_forward_length", types.size() - 1) != mlp_width},
       {"sliding_window", metadata.size("attention.sliding_window")},
       {"num_kv_shared_layers", metadata.size("attention.shared_kv_layers", 0, 0)},
       {"hidden_size_per_layer_input", metadata.size("embedding_length_per_layer_input", 0, 0)},
       {"enable_moe_block", fields.contains("num_experts")},
       {"top_k_experts", metadata.size("expert_used_count", 0, 0)}});
  respell_rope_by_layer_type(metadata.positive("rope.freq_base_swa", 10000), fields);
}

}  // namespace tessera
