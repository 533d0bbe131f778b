#include "model/families/families.h"

namespace tessera {

DecoderConfig gpt_oss_config(const ConfigFile& given) {
  Json defaults = {{"max_position_embeddings", 131072},
                   {"num_key_value_heads", 8},
                   {"head_dim", 64},
                   {"sliding_window", 128},
                   {"rms_norm_eps", 1e-5},
                   {"rope_theta", 150000}};
  if (!given.has("rope_scaling"))
    defaults["rope_parameters"] = {{"rope_type", "yarn"},
                                   {"factor", 32},
                                   {"truncate", false},
                                   {"original_max_position_embeddings", 4096}};
  const ConfigFile file = given.with_defaults(defaults);
  AttentionSpec attention = rotary_attention(file);
  attention.bias = attention.out_bias = file.flag("attention_bias", true);
  attention.has_sinks = true;

  // transformers has this limit built in.
  file.require("swiglu_limit", {7});
  ExpertsSpec experts = read_experts(file, "intermediate_size");
  experts.router = {.module = "mlp.router", .bias = true};
  experts.expert.bias = true;
  experts.expert.activation = Activation::gelu_sigmoid;
  experts.expert.limit = 7;
  experts.interleaved = true;

  DecoderConfig config = llama_like(file, attention, experts);
  read_sliding_layers(
      file, [](std::size_t layer) { return layer % 2 == 0; }, config);
  return config;
}

}  // namespace tessera
