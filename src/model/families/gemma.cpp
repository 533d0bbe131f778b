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
  DecoderConfig config = llama_like(file);
  read_sliding_layers(
      file, [&](std::size_t layer) { return (layer + 1) % period != 0; }, config);
  config.embedding_scale = static_cast<float>(std::sqrt(config.width));
  config.attention_divisor = std::sqrt(file.positive("query_pre_attn_scalar", 256));
  config.attention_softcap = static_cast<float>(file.positive("attn_logit_softcapping", 0));
  config.logit_softcap = static_cast<float>(file.positive("final_logit_softcapping", 0));
  config.activation = file.activation("hidden_activation", "gelu_pytorch_tanh");
  config.gain_offset = 1;
  config.biases.query_key_value = config.biases.attention_out = file.flag("attention_bias", false);
  config.names.attention_out_norm = "post_attention_layernorm";
  config.names.mlp_norm = "pre_feedforward_layernorm";
  config.names.mlp_out_norm = "post_feedforward_layernorm";
  return config;
}

}  // namespace

DecoderConfig gemma2_config(const ConfigFile& file) {
  DecoderConfig config = gemma_like(file.with_defaults({{"vocab_size", 256000},
                                                        {"max_position_embeddings", 8192},
                                                        {"attn_logit_softcapping", 50},
                                                        {"final_logit_softcapping", 30}}),
                                    2);
  config.rope = read_rope(rope_parameters(file), config);
  return config;
}

DecoderConfig gemma3_config(const ConfigFile& file) {
  // transformers reads this field and then leaves it out, so no result would be right for everyone.
  file.refuse({"attn_logit_softcapping", "partial_rotary_factor"});
  DecoderConfig config =
      gemma_like(file.with_defaults({{"vocab_size", 262208}, {"max_position_embeddings", 131072}}),
                 file.size("sliding_window_pattern", 6));
  config.names.query_norm = "self_attn.q_norm";
  config.names.key_norm = "self_attn.k_norm";

  // Each kind of layer has a RoPE of its own, and rope_scaling is for those that see the whole context.
  const ConfigFile kinds = file.section("rope_parameters");
  kinds.refuse_all_but({"full_attention", "sliding_attention"});
  const ConfigFile full = file.section("rope_scaling").with_defaults(kinds.section("full_attention").json());
  const ConfigFile sliding = kinds.section("sliding_attention");
  config.rope = read_rope(full.with_defaults({{"rope_theta", file.positive("rope_theta", 1e6)}}), config);
  config.sliding_rope =
      read_rope(sliding.with_defaults({{"rope_theta", file.positive("rope_local_base_freq", 1e4)}}), config);
  return config;
}

}  // namespace tessera
