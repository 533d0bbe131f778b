#include "model/families/families.h"

namespace tessera {

// Its norms follow each branch, and none comes before.
DecoderConfig olmo2_config(const ConfigFile& file) {
  AttentionSpec attention = rotary_attention(file);
  attention.bias = attention.out_bias = file.flag("attention_bias", false);
  attention.query_norm = "q_norm";
  attention.key_norm = "k_norm";
  attention.norm_each_head = false;
  DecoderConfig config =
      llama_like(file.with_defaults({{"rms_norm_eps", 1e-5}}), attention, read_dense(file));
  for (LayerSpec& layer : config.layers) {
    layer.around_mixer = {.out_norm = "post_attention_layernorm"};
    layer.around_feed_forward = {.out_norm = "post_feedforward_layernorm"};
  }
  return config;
}

}  // namespace tessera
