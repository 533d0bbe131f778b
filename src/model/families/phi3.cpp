#include "model/families/families.h"

namespace tessera {

DecoderConfig phi3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 4096},
                                               {"original_max_position_embeddings", 4096},
                                               {"rms_norm_eps", 1e-5}});
  DecoderConfig config = llama_like(file);
  read_sliding_layers(
      file, [&](std::size_t) { return file.has("sliding_window"); }, config);
  config.names.query_key_value = {"self_attn.qkv_proj"};
  config.names.mlp_in = {"mlp.gate_up_proj"};

  // The first checkpoints have two other names for LongRoPE.
  nlohmann::json rope = rope_parameters(file).json();
  const nlohmann::json type = rope.contains("rope_type") ? rope["rope_type"] : rope["type"];
  if (type == "su" || type == "yarn") rope["rope_type"] = "longrope";
  config.rope = read_rope(ConfigFile(rope), config, PartialRope::allowed);
  return config;
}

}  // namespace tessera
