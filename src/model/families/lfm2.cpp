#include <algorithm>

#include "base/arithmetic.h"
#include "model/families/families.h"

namespace tessera {
namespace {

std::size_t lfm2_mlp_width(const ConfigFile& file) {
  const std::size_t nominal =
      file.size(file.has("block_ff_dim") ? "block_ff_dim" : "intermediate_size", {}, 2);
  if (!file.flag("block_auto_adjust_ff_dim", true)) return nominal;
  const std::size_t width = 2 * nominal / 3;
  if (!file.has("block_ffn_dim_multiplier")) return width;
  const double scaled =
      std::clamp(file.positive("block_ffn_dim_multiplier") * static_cast<double>(width), 1.0, 1e9);
  return round_up(static_cast<std::size_t>(scaled), file.size("block_multiple_of", 256));
}

}  // namespace

DecoderConfig lfm2_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 128000},
                                               {"num_key_value_heads", 8},
                                               {"rope_theta", 1e6},
                                               {"block_ffn_dim_multiplier", 1}});
  file.require("block_use_swiglu", {true});
  AttentionSpec attention = rotary_attention(file);
  attention.out = "out_proj";
  attention.query_norm = "q_layernorm";
  attention.key_norm = "k_layernorm";
  const DenseSpec dense{
      .module = "feed_forward", .in = {"w1", "w3"}, .out = "w2", .width = lfm2_mlp_width(file)};

  DecoderConfig config = llama_like(file, attention, dense);
  read_recurrent_layers(
      file,
      [&](std::size_t layer) { return file.has("full_attn_idxs") && !file.lists("full_attn_idxs", layer); },
      ConvolutionSpec{file.size("conv_L_cache", 3), file.flag("conv_bias", false)}, config);
  for (LayerSpec& layer : config.layers) {
    layer.around_mixer.norm = "operator_norm";
    layer.around_feed_forward.norm = "ffn_norm";
  }
  config.names.final_norm = "embedding_norm";
  config.style.norm_epsilon = static_cast<float>(file.fraction("norm_eps", 1e-5));
  config.tied_head = file.flag("tie_embedding", file.flag("tie_word_embeddings", true));
  return config;
}

}  // namespace tessera
