#include "model/families/families.h"

namespace tessera {

DecoderConfig llama_like(const ConfigFile& file) {
  DecoderConfig config = read_sizes(file);
  config.gated_mlp = true;
  config.activation = file.activation("hidden_act", "silu");
  config.norm = NormKind::rms;
  config.norm_epsilon = static_cast<float>(file.fraction("rms_norm_eps", 1e-6));
  config.names = {.trunk = "model.",
                  .token_embeddings = "embed_tokens",
                  .final_norm = "norm",
                  .layers = "layers",
                  .attention_norm = "input_layernorm",
                  .query_key_value = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                  .attention_out = "self_attn.o_proj",
                  .mlp_norm = "post_attention_layernorm",
                  .mlp_in = {"mlp.gate_proj", "mlp.up_proj"},
                  .mlp_out = "mlp.down_proj"};
  return config;
}

DecoderConfig llama_config(const ConfigFile& file) {
  DecoderConfig config = llama_like(file);
  config.rope = read_rope(rope_parameters(file), config);
  config.biases.query_key_value = config.biases.attention_out = file.flag("attention_bias", false);
  config.biases.mlp = file.flag("mlp_bias", false);
  return config;
}

}  // namespace tessera
