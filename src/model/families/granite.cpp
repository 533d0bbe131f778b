// Granite is Llama with four multipliers. Granite 4 also has Mamba-2 layers and experts.
#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

DecoderConfig with_multipliers(const ConfigFile& file, DecoderConfig config) {
  config.embedding_scale = static_cast<float>(file.positive("embedding_multiplier", 1));
  config.logit_scale = static_cast<float>(1 / file.positive("logits_scaling", 1));
  for (LayerSpec& layer : config.layers) {
    layer.around_mixer.scale = layer.around_feed_forward.scale =
        static_cast<float>(file.positive("residual_multiplier", 1));
    if (auto* attention = std::get_if<AttentionSpec>(&layer.mixer))
      attention->divisor = 1 / file.positive("attention_multiplier", 1);
  }
  return config;
}

Mamba2Spec read_granite_mamba(const ConfigFile& file) {
  const std::size_t inner = file.size("mamba_expand", 2) * file.size("hidden_size");
  Mamba2Spec mamba{.module = "mamba",
                   .heads = file.size("mamba_n_heads", 128),
                   .groups = file.size("mamba_n_groups", 1),
                   .state_width = file.size("mamba_d_state", 256),
                   .taps = file.size("mamba_d_conv", 4),
                   .bias = file.flag("mamba_proj_bias", false),
                   .convolution_bias = file.flag("mamba_conv_bias", true),
                   .activation = file.activation("hidden_act", "silu")};
  require_multiple(inner, "mamba_expand * hidden_size", mamba.heads, "mamba_n_heads");
  require_multiple(mamba.heads, "mamba_n_heads", mamba.groups, "mamba_n_groups");
  mamba.head_width = inner / mamba.heads;
  file.require("mamba_d_head", {"auto", mamba.head_width});

  if (const Json* limit = file.find("time_step_limit")) {
    const bool is_pair = limit->is_array() && limit->size() == 2 && (*limit)[0].is_number();
    const bool is_open =
        is_pair && ((*limit)[1] == "Infinity" || (*limit)[1] == Json{{"__float__", "Infinity"}});
    if (!is_open && !(is_pair && (*limit)[1].is_number() && (*limit)[0] <= (*limit)[1]))
      fail("time_step_limit is not a least and a greatest number; correct it");
    mamba.least_step = (*limit)[0];
    if (!is_open) mamba.greatest_step = (*limit)[1];
  }
  return mamba;
}

}  // namespace

DecoderConfig granite_config(const ConfigFile& file) { return with_multipliers(file, llama_config(file)); }

DecoderConfig granite_hybrid_config(const ConfigFile& file) {
  file.require("position_embedding_type", {"rope", "nope"});
  file.require("normalization_function", {"rmsnorm"});
  AttentionSpec attention =
      file.text("position_embedding_type", "") == "rope" ? rotary_attention(file) : read_attention(file);
  attention.bias = attention.out_bias = file.flag("attention_bias", false);

  const bool has_experts = file.size("num_local_experts", {}, 0) != 0;
  const DenseSpec shared{.module = "shared_mlp",
                         .in = {"input_linear"},
                         .out = "output_linear",
                         .width = file.size("shared_intermediate_size", 1024, has_experts ? 0 : 1),
                         .activation = file.activation("hidden_act", "silu")};
  FeedForwardSpec feed_forward = shared;
  if (has_experts) {
    ExpertsSpec experts = read_experts(file, "intermediate_size");
    experts.router.module = "block_sparse_moe.router";
    experts.expert.module = "block_sparse_moe.experts";
    if (shared.width != 0) experts.shared = shared;
    feed_forward = experts;
  }

  DecoderConfig config = llama_like(file, attention, feed_forward);
  read_recurrent_layers(
      file, [](std::size_t) { return true; }, read_granite_mamba(file), config);
  return with_multipliers(file, config);
}

}  // namespace tessera
