// What GGUF calls the tensors of transformers.
#include <map>
#include <optional>

#include "base/error.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

// A key is a whole tensor's name, or a module's.
std::optional<std::string_view> in_gguf(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kNames = {
      {"embed_tokens", "token_embd"},
      {"embed_tokens_per_layer", "per_layer_token_embd"},
      {"embedding_norm", "token_embd_norm"},
      {"lm_head", "output"},
      {"norm", "output_norm"},
      {"per_layer_model_projection", "per_layer_model_proj"},
      {"per_layer_projection_norm", "per_layer_proj_norm"},

      {"input_layernorm", "attn_norm"},
      {"operator_norm", "attn_norm"},
      {"post_attention_layernorm", "post_attention_norm"},
      {"pre_feedforward_layernorm", "ffn_norm"},
      {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
      {"post_feedforward_layernorm", "post_ffw_norm"},
      {"post_feedforward_layernorm_1", "post_ffw_norm_1"},
      {"post_feedforward_layernorm_2", "post_ffw_norm_2"},
      {"post_per_layer_input_norm", "post_norm"},
      {"per_layer_input_gate", "inp_gate"},
      {"per_layer_projection", "proj"},
      {"layer_scalar", "layer_output_scale.weight"},

      {"self_attn.q_proj", "attn_q"},
      {"self_attn.k_proj", "attn_k"},
      {"self_attn.v_proj", "attn_v"},
      {"self_attn.o_proj", "attn_output"},
      {"self_attn.out_proj", "attn_output"},
      {"self_attn.q_norm", "attn_q_norm"},
      {"self_attn.k_norm", "attn_k_norm"},
      {"self_attn.q_layernorm", "attn_q_norm"},
      {"self_attn.k_layernorm", "attn_k_norm"},
      {"self_attn.sinks", "attn_sinks.weight"},
      {"linear_attn.in_proj_qkv", "attn_qkv"},
      {"linear_attn.in_proj_z", "attn_gate"},
      {"linear_attn.in_proj_qkvz", "attn_qkv_gate"},
      {"linear_attn.in_proj_ba", "ssm_beta_alpha"},
      {"linear_attn.in_proj_a", "ssm_alpha"},
      {"linear_attn.in_proj_b", "ssm_beta"},
      {"linear_attn.conv1d", "ssm_conv1d"},
      {"linear_attn.dt_bias", "ssm_dt.bias"},
      {"linear_attn.A_log", "ssm_a"},
      {"linear_attn.norm", "ssm_norm"},
      {"linear_attn.out_proj", "ssm_out"},
      {"conv.in_proj", "shortconv.in_proj"},
      {"conv.conv", "shortconv.conv"},
      {"conv.out_proj", "shortconv.out_proj"},

      {"mlp.gate_proj", "ffn_gate"},
      {"mlp.up_proj", "ffn_up"},
      {"mlp.down_proj", "ffn_down"},
      {"feed_forward.w1", "ffn_gate"},
      {"feed_forward.w3", "ffn_up"},
      {"feed_forward.w2", "ffn_down"},
      {"mlp.gate", "ffn_gate_inp"},
      {"mlp.router", "ffn_gate_inp"},
      {"router.proj", "ffn_gate_inp"},
      {"router.scale", "ffn_gate_inp.scale"},
      {"router.per_expert_scale", "ffn_down_exps.scale"},
      {"experts.gate_proj", "ffn_gate_exps.weight"},
      {"experts.up_proj", "ffn_up_exps.weight"},
      {"experts.gate_up_proj", "ffn_gate_up_exps.weight"},
      {"experts.down_proj", "ffn_down_exps.weight"},
      {"experts.gate_proj_bias", "ffn_gate_exps.bias"},
      {"experts.up_proj_bias", "ffn_up_exps.bias"},
      {"experts.gate_up_proj_bias", "ffn_gate_up_exps.bias"},
      {"experts.down_proj_bias", "ffn_down_exps.bias"},
      {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
      {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
      {"mlp.shared_expert.down_proj", "ffn_down_shexp"},
      {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"}};
  const auto found = kNames.find(name.starts_with("mlp.experts.") ? name.substr(4) : name);
  return found == kNames.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::string gguf_name(std::string_view name, bool has_post_attention_norm) {
  constexpr std::string_view kLayers = "layers.";
  std::string layer;
  if (name.starts_with(kLayers)) {
    name.remove_prefix(kLayers.size());
    const std::string_view number = name.substr(0, name.find('.') + 1);
    layer = fmt::format("blk.{}", number);
    name.remove_prefix(number.size());
  }
  if (const auto whole = in_gguf(name)) return layer + std::string(*whole);
  std::string_view module = name.substr(0, name.rfind('.'));
  const std::string_view ending = name.substr(module.size());
  if (module == "post_attention_layernorm" && !has_post_attention_norm) module = "ffn_norm";
  return fmt::format("{}{}{}", layer, in_gguf(module).value_or(module), ending);
}

}  // namespace tessera
