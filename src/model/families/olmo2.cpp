#include "model/families/families.h"

namespace tessera {

// Its norms follow each branch, and none comes before.
DecoderConfig olmo2_config(const ConfigFile& file) {
  DecoderConfig config = llama_like(file.with_defaults({{"rms_norm_eps", 1e-5}}));
  config.rope = read_rope(rope_parameters(file), config);
  config.biases.query_key_value = config.biases.attention_out = file.flag("attention_bias", false);
  config.norm_each_head = false;
  config.names.attention_norm = "";
  config.names.query_norm = "self_attn.q_norm";
  config.names.key_norm = "self_attn.k_norm";
  config.names.attention_out_norm = "post_attention_layernorm";
  config.names.mlp_norm = "";
  config.names.mlp_out_norm = "post_feedforward_layernorm";
  return config;
}

}  // namespace tessera
