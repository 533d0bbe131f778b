// Nemotron-H: each layer is a single branch, and no layer has position embeddings.
#include <map>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// A letter for each layer.
std::string nemotron_pattern(const ConfigFile& file) {
  static const std::map<Json, char> kLetters = {
      {"linear_attention", 'M'}, {"mamba", 'M'}, {"full_attention", '*'},
      {"attention", '*'},        {"mlp", '-'},   {"moe", 'E'}};
  const Json* types = file.find(file.has("layers_block_type") ? "layers_block_type" : "layer_types");
  if (types == nullptr) return file.text("hybrid_override_pattern", "ME*-");
  std::string pattern;
  for (const Json& type : *types) {
    if (!kLetters.contains(type)) fail_unsupported(fmt::format("{} in layers_block_type", type.dump()));
    pattern += kLetters.at(type);
  }
  return pattern;
}

// Where a field has two names, the older one wins.
Mamba2Spec read_nemotron_mamba(const ConfigFile& file) {
  Mamba2Spec mamba{
      .module = "mixer",
      .heads = file.size("mamba_num_heads", 128),
      .head_width = file.size("mamba_head_dim", 64),
      .groups = file.size("mamba_n_groups", file.size("n_groups", 8)),
      .state_width = file.size("ssm_state_size", 128),
      .taps = file.size("mamba_d_conv", file.size("conv_kernel", 4)),
      .bias = file.flag("use_bias", false),
      .convolution_bias = file.flag("mamba_conv_bias", file.flag("use_conv_bias", true)),
      .activation = file.activation("mamba_hidden_act", "silu"),
      .norm_each_group = true,
      .least_step = static_cast<float>(file.fraction("mamba_dt_min", file.fraction("time_step_min", 0.001)))};
  require_multiple(mamba.heads, "mamba_num_heads", mamba.groups, "n_groups");
  return mamba;
}

DenseSpec nemotron_mlp(const ConfigFile& file, const char* module, std::string_view width_name) {
  return {.module = module,
          .in = {"up_proj"},
          .width = file.size(width_name),
          .gated = false,
          .bias = file.flag("mlp_bias", false),
          .activation = file.activation("mlp_hidden_act", "relu2")};
}

ExpertsSpec read_nemotron_experts(const ConfigFile& file) {
  file.refuse({"moe_latent_size"});
  file.require("n_shared_experts", {1});
  ExpertsSpec experts = read_experts(file, "moe_intermediate_size");
  experts.router = read_sigmoid_router(file, "mixer.gate", experts);
  experts.expert = nemotron_mlp(file, "mixer.experts", "moe_intermediate_size");
  experts.expert.bias = false;
  experts.shared = nemotron_mlp(file, "mixer.shared_experts", "moe_shared_expert_intermediate_size");
  return experts;
}

}  // namespace

DecoderConfig nemotron_h_config(const ConfigFile& given) {
  given.refuse({"attention_bias", "sliding_window"});
  const std::string pattern = nemotron_pattern(given);
  Json fields = given.json();
  fields["num_hidden_layers"] = pattern.size();
  const ConfigFile file = ConfigFile(fields).with_defaults(
      {{"max_position_embeddings", 4096}, {"num_key_value_heads", 8}, {"head_dim", 128}});

  DecoderConfig config = llama_like(file, {}, {});
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    LayerSpec& layer = config.layers[i];
    if (pattern[i] == 'M') {
      layer = {read_nemotron_mamba(file), {"norm"}};
    } else if (pattern[i] == '*') {
      layer = {read_attention(file), {"norm"}};
      layer.attention().module = "mixer";
    } else if (pattern[i] == '-') {
      layer = {.feed_forward = nemotron_mlp(file, "mixer", "intermediate_size"),
               .around_feed_forward = {"norm"}};
    } else if (pattern[i] == 'E') {
      layer = {.feed_forward = read_nemotron_experts(file), .around_feed_forward = {"norm"}};
    } else {
      fail_unsupported(fmt::format("hybrid_override_pattern \"{}\"", pattern));
    }
  }
  config.names = {.trunk = "backbone.", .token_embeddings = "embeddings", .final_norm = "norm_f"};
  config.style.norm_epsilon = static_cast<float>(file.fraction("layer_norm_epsilon", 1e-5));
  return config;
}

}  // namespace tessera
