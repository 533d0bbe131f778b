#include "model/families/families.h"

namespace tessera {
namespace {

// Mixtral's own checkpoints have older names than transformers.
void fit_mixtral(DecoderConfig& config, const Weights& weights) {
  if (!weights.contains("layers.0.block_sparse_moe.gate.weight")) return;
  for (LayerSpec& layer : config.layers) {
    auto& experts = std::get<ExpertsSpec>(layer.feed_forward);
    experts.router.module = "block_sparse_moe.gate";
    experts.expert.module = "block_sparse_moe.experts";
    experts.expert.in = {"w1", "w3"};
    experts.expert.out = "w2";
  }
}

}  // namespace

DecoderConfig mistral_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 8}, {"max_position_embeddings", 131072}, {"sliding_window", 4096}});
  DecoderConfig config = llama_like(file, rotary_attention(file), read_dense(file));
  read_sliding_layers(
      file, [&](std::size_t) { return file.has("sliding_window"); }, config);
  return config;
}

DecoderConfig ministral3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"num_key_value_heads", 8},
                                               {"max_position_embeddings", 262144},
                                               {"head_dim", 128},
                                               {"rms_norm_eps", 1e-5}});
  const ConfigFile parameters = rope_parameters(file);
  AttentionSpec attention = read_attention(file);
  attention.window = file.size("sliding_window", 0);
  attention.query_growth = static_cast<float>(parameters.fraction("llama_4_scaling_beta"));
  attention.growth_period = parameters.size("original_max_position_embeddings");
  Json rope = parameters.json();
  rope.erase("llama_4_scaling_beta");
  attention.rope = read_rope(ConfigFile(rope), attention.head_width);
  return llama_like(file, attention, read_dense(file));
}

DecoderConfig mixtral_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"num_key_value_heads", 8},
                                               {"max_position_embeddings", 131072},
                                               {"rms_norm_eps", 1e-5},
                                               {"rope_theta", 1e6}});
  AttentionSpec attention = rotary_attention(file);
  attention.window = file.size("sliding_window", 0);
  DecoderConfig config = llama_like(file, attention, read_experts(file, "intermediate_size"));
  config.fit_to_weights = fit_mixtral;
  return config;
}

}  // namespace tessera
