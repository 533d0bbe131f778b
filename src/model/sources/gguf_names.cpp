// What GGUF calls the tensors of transformers.
#include <algorithm>
#include <map>
#include <span>
#include <variant>

#include "base/error.h"
#include "base/words.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

// The key is the name of a module, or of a whole tensor.
using NameTable = std::map<std::string_view, std::string_view>;

// GGUF's name, and those that it stands for.
struct GgufName {
  std::string_view name;
  std::string_view originals;
};

constexpr GgufName kOuterNames[] = {{"token_embd", "embed_tokens embeddings embed_in wte"},
                                    {"position_embd", "wpe"},
                                    {"per_layer_token_embd", "embed_tokens_per_layer"},
                                    {"per_layer_model_proj", "per_layer_model_projection"},
                                    {"per_layer_proj_norm", "per_layer_projection_norm"},
                                    {"token_embd_norm", "embedding_norm"},
                                    {"output_norm", "norm norm_f ln_f final_layer_norm"},
                                    {"output", "lm_head"}};

constexpr GgufName kLayerNames[] = {
    {"attn_norm", "input_layernorm operator_norm norm ln_1"},
    {"ffn_norm", "post_attention_layernorm pre_feedforward_layernorm ln_2"},
    {"pre_ffw_norm_2", "pre_feedforward_layernorm_2"},
    {"post_ffw_norm", "post_feedforward_layernorm"},
    {"post_ffw_norm_1", "post_feedforward_layernorm_1"},
    {"post_ffw_norm_2", "post_feedforward_layernorm_2"},
    {"post_norm", "post_per_layer_input_norm"},
    {"inp_gate", "per_layer_input_gate"},
    {"proj", "per_layer_projection"},
    {"layer_output_scale.weight", "layer_scalar"},

    {"attn_q", "self_attn.q_proj mixer.q_proj"},
    {"attn_k", "self_attn.k_proj mixer.k_proj"},
    {"attn_v", "self_attn.v_proj mixer.v_proj"},
    {"attn_qkv", "self_attn.qkv_proj attn.c_attn attention.query_key_value linear_attn.in_proj_qkv"},
    {"attn_output", "self_attn.o_proj self_attn.out_proj mixer.o_proj attn.c_proj attention.dense"},
    {"attn_q_norm", "self_attn.q_norm self_attn.q_layernorm"},
    {"attn_k_norm", "self_attn.k_norm self_attn.k_layernorm"},
    {"attn_sinks.weight", "self_attn.sinks"},
    {"attn_q_a", "self_attn.q_a_proj"},
    {"attn_q_a_norm", "self_attn.q_a_layernorm"},
    {"attn_q_b", "self_attn.q_b_proj"},
    {"attn_kv_a_mqa", "self_attn.kv_a_proj_with_mqa"},
    {"attn_kv_a_norm", "self_attn.kv_a_layernorm"},
    {"attn_kv_b", "self_attn.kv_b_proj"},
    {"attn_k_b", "self_attn.k_b_proj"},
    {"attn_v_b", "self_attn.v_b_proj"},

    {"attn_gate", "linear_attn.in_proj_z"},
    {"attn_qkv_gate", "linear_attn.in_proj_qkvz"},
    {"ssm_alpha", "linear_attn.in_proj_a"},
    {"ssm_beta", "linear_attn.in_proj_b"},
    {"ssm_beta_alpha", "linear_attn.in_proj_ba"},
    {"ssm_in", "mamba.in_proj mixer.in_proj"},
    {"ssm_conv1d", "linear_attn.conv1d mamba.conv1d mixer.conv1d"},
    {"ssm_dt.bias", "linear_attn.dt_bias mamba.dt_bias mixer.dt_bias"},
    {"ssm_a", "linear_attn.A_log mamba.A_log mixer.A_log"},
    {"ssm_d", "mamba.D mixer.D"},
    {"ssm_norm", "linear_attn.norm mamba.norm mixer.norm"},
    {"ssm_out", "linear_attn.out_proj mamba.out_proj mixer.out_proj"},
    {"shortconv.in_proj", "conv.in_proj"},
    {"shortconv.conv", "conv.conv"},
    {"shortconv.out_proj", "conv.out_proj"},

    {"ffn_gate", "mlp.gate_proj feed_forward.w1 shared_mlp.gate_proj"},
    {"ffn_up",
     "mlp.up_proj feed_forward.w3 shared_mlp.up_proj mixer.up_proj mlp.gate_up_proj mlp.c_fc "
     "mlp.dense_h_to_4h"},
    {"ffn_gate_up", "shared_mlp.input_linear"},
    {"ffn_down",
     "mlp.down_proj feed_forward.w2 shared_mlp.output_linear mixer.down_proj mlp.c_proj mlp.dense_4h_to_h"},
    {"ffn_gate_inp",
     "mlp.gate mlp.router router.proj mixer.gate block_sparse_moe.gate block_sparse_moe.router"},
    {"ffn_gate_inp.scale", "router.scale"},
    {"exp_probs_b.bias", "mlp.gate.e_score_correction_bias mixer.gate.e_score_correction_bias"},
    {"ffn_down_exps.scale", "router.per_expert_scale"},
    {"ffn_gate_shexp", "mlp.shared_expert.gate_proj mlp.shared_experts.gate_proj"},
    {"ffn_up_shexp", "mlp.shared_expert.up_proj mlp.shared_experts.up_proj mixer.shared_experts.up_proj"},
    {"ffn_down_shexp",
     "mlp.shared_expert.down_proj mlp.shared_experts.down_proj mixer.shared_experts.down_proj"},
    {"ffn_gate_inp_shexp", "mlp.shared_expert_gate"}};

constexpr GgufName kExpertNames[] = {{"ffn_gate_exps", "gate_proj w1"},
                                     {"ffn_up_exps", "up_proj w3"},
                                     {"ffn_gate_up_exps", "gate_up_proj"},
                                     {"ffn_down_exps", "down_proj w2"}};

NameTable by_original(std::span<const GgufName> names) {
  NameTable table;
  for (auto [name, originals] : names) {
    while (!originals.empty()) {
      const std::string_view original = originals.substr(0, originals.find(' '));
      table[original] = name;
      originals.remove_prefix(std::min(originals.size(), original.size() + 1));
    }
  }
  return table;
}

NameTable layer_names_of(const DecoderConfig& config) {
  NameTable table = by_original(kLayerNames);
  if (has_word("gemma2 gemma3_text gemma4_text glm4_moe gpt_oss olmo2 olmo3 qwen3_5_moe_text qwen3_5_text "
               "qwen3_next",
               config.family))
    table["post_attention_layernorm"] = "post_attention_norm";
  if (config.family == "qwen3_next") {
    table["linear_attn.in_proj_qkvz"] = "ssm_in";
    table["linear_attn.in_proj_ba"] = "ssm_ba";
  }
  if (std::holds_alternative<ExpertsSpec>(config.layers.front().feed_forward)) {
    table["shared_mlp.gate_proj"] = "ffn_gate_shexp";
    table["shared_mlp.up_proj"] = "ffn_up_shexp";
    table["shared_mlp.input_linear"] = "ffn_gate_up_shexp";
    table["shared_mlp.output_linear"] = "ffn_down_shexp";
  }
  return table;
}

std::string looked_up(const NameTable& table, std::string_view name) {
  if (table.contains(name)) return std::string(table.at(name));
  const std::string_view module = name.substr(0, name.rfind('.'));
  return fmt::format("{}{}", table.contains(module) ? table.at(module) : module, name.substr(module.size()));
}

// Removes the text up to the first dot, and gives it with the dot.
std::string_view take_step(std::string_view& name) {
  const std::string_view step = name.substr(0, name.find('.') + 1);
  name.remove_prefix(step.size());
  return step;
}

// From "down_proj" or "down_proj_bias" for a stack, and from "7.down_proj.weight" for one expert.
std::string expert_name(std::string_view name) {
  static const NameTable kTable = by_original(kExpertNames);
  const std::string_view number = take_step(name);
  const bool is_bias = name.ends_with("bias");
  const std::string_view module = name.substr(0, std::min(name.find('.'), name.find("_bias")));
  return fmt::format("{}.{}{}", looked_up(kTable, module), number, is_bias ? "bias" : "weight");
}

}  // namespace

Weights::Spelling gguf_spelling(const DecoderConfig& config) {
  return [layers = config.names.layers + ".", outer = by_original(kOuterNames),
          inner = layer_names_of(config)](std::string_view name) {
    if (!name.starts_with(layers)) return looked_up(outer, name);
    take_step(name);
    const std::string_view number = take_step(name);
    constexpr std::string_view kExperts = "experts.";
    const std::size_t at = name.find(kExperts);
    const bool is_routed = at != name.npos && (at == 0 || name[at - 1] == '.');
    return fmt::format("blk.{}{}", number,
                       is_routed ? expert_name(name.substr(at + kExperts.size())) : looked_up(inner, name));
  };
}

}  // namespace tessera
