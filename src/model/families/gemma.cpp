#include <cmath>

#include "model/families/families.h"

namespace tessera {
namespace {

// Every `period`th layer sees the whole context, and the others slide.
DecoderConfig gemma_like(const ConfigFile& given, std::size_t period) {
  const ConfigFile file = given.with_defaults({{"hidden_size", 2304},
                                               {"intermediate_size", 9216},
                                               {"num_hidden_layers", 26},
                                               {"num_attention_heads", 8},
                                               {"num_key_value_heads", 4},
                                               {"head_dim", 256},
                                               {"sliding_window", 4096},
                                               {"tie_word_embeddings", true}});
  AttentionSpec attention = read_attention(file);
  attention.divisor = std::sqrt(file.positive("query_pre_attn_scalar", 256));
  attention.softcap = static_cast<float>(file.positive("attn_logit_softcapping", 0));
  attention.bias = attention.out_bias = file.flag("attention_bias", false);
  DecoderConfig config =
      llama_like(file, attention,
                 DenseSpec{.width = file.size("intermediate_size"),
                           .activation = file.activation("hidden_activation", "gelu_pytorch_tanh")});
  read_sliding_layers(
      file, [&](std::size_t layer) { return (layer + 1) % period != 0; }, config);
  config.style.gain_offset = 1;
  return with_gemma_norms_and_scales(file, config);
}

}  // namespace

DecoderConfig with_gemma_norms_and_scales(const ConfigFile& file, DecoderConfig config) {
  for (LayerSpec& layer : config.layers) {
    layer.around_mixer.out_norm = "post_attention_layernorm";
    layer.around_feed_forward = {"pre_feedforward_layernorm", "post_feedforward_layernorm"};
  }
  config.embedding_scale = static_cast<float>(std::sqrt(config.width));
  config.logit_softcap = static_cast<float>(file.positive("final_logit_softcapping", 0));
  return config;
}

DecoderConfig gemma2_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"vocab_size", 256000},
                                               {"max_position_embeddings", 8192},
                                               {"attn_logit_softcapping", 50},
                                               {"final_logit_softcapping", 30}});
  DecoderConfig config = gemma_like(file, 2);
  for (LayerSpec& layer : config.layers)
    layer.attention().rope = read_rope(rope_parameters(file), layer.attention().head_width);
  return config;
}

DecoderConfig gemma3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"vocab_size", 262208}, {"max_position_embeddings", 131072}});
  // transformers reads this field and then leaves it out, so no result would be right for everyone.
  file.refuse({"attn_logit_softcapping", "partial_rotary_factor"});
  DecoderConfig config = gemma_like(file, file.size("sliding_window_pattern", 6));
  for (LayerSpec& layer : config.layers) layer.mixer = with_head_norms(layer.attention());
  read_rope_by_layer_type(file, file.positive("rope_theta", 1e6), file.positive("rope_local_base_freq", 1e4),
                          config);
  return config;
}

}  // namespace tessera
