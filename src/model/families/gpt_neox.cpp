#include "model/families/families.h"

namespace tessera {

DecoderConfig gpt_neox_config(const ConfigFile& file) {
  DecoderConfig config = read_sizes(file);
  if (config.key_value_heads != config.heads) fail_unsupported("num_key_value_heads in this architecture");
  const ConfigFile renamed =
      file.with_defaults({{"rope_theta", file.positive("rotary_emb_base", 10000)},
                          {"partial_rotary_factor", file.fraction("rotary_pct", 0.25)}});
  config.rope = read_rope(rope_parameters(renamed), config, PartialRope::allowed);
  config.parallel_residual = file.flag("use_parallel_residual", true);
  config.fused_by_head = true;
  config.activation = file.activation("hidden_act", "gelu");
  config.norm_epsilon = static_cast<float>(file.fraction("layer_norm_eps", 1e-5));
  const bool attention_bias = file.flag("attention_bias", true);
  config.biases = {
      .norms = true, .query_key_value = attention_bias, .attention_out = attention_bias, .mlp = true};
  config.names = {.trunk = "gpt_neox.",
                  .token_embeddings = "embed_in",
                  .final_norm = "final_layer_norm",
                  .layers = "layers",
                  .attention_norm = "input_layernorm",
                  .query_key_value = {"attention.query_key_value"},
                  .attention_out = "attention.dense",
                  .mlp_norm = "post_attention_layernorm",
                  .mlp_in = {"mlp.dense_h_to_4h"},
                  .mlp_out = "mlp.dense_4h_to_h"};
  return config;
}

}  // namespace tessera
