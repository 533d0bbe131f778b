#include "model/families/families.h"

namespace tessera {

DecoderConfig gpt_neox_config(const ConfigFile& file) {
  // This family has its own names for these two, and transformers ignores the usual ones.
  Json renamed = file.json();
  renamed["rope_theta"] = file.positive("rotary_emb_base", 10000);
  renamed["partial_rotary_factor"] = file.fraction("rotary_pct", 0.25);
  AttentionSpec attention = rotary_attention(ConfigFile(renamed), PartialRope::allowed);
  if (attention.key_value_heads != attention.heads)
    fail_unsupported("num_key_value_heads in this architecture");
  attention.module = "attention";
  attention.query_key_value = {"query_key_value"};
  attention.fused_by_head = true;
  attention.out = "dense";
  attention.bias = attention.out_bias = file.flag("attention_bias", true);
  const DenseSpec dense{.in = {"dense_h_to_4h"},
                        .out = "dense_4h_to_h",
                        .width = file.size("intermediate_size"),
                        .gated = false,
                        .bias = true,
                        .activation = file.activation("hidden_act", "gelu")};

  DecoderConfig config = llama_like(file, attention, dense);
  for (LayerSpec& layer : config.layers) layer.parallel = file.flag("use_parallel_residual", true);
  config.style = {.norm_epsilon = static_cast<float>(file.fraction("layer_norm_eps", 1e-5)),
                  .norm_bias = true};
  config.names = {.trunk = "gpt_neox.", .token_embeddings = "embed_in", .final_norm = "final_layer_norm"};
  return config;
}

}  // namespace tessera
