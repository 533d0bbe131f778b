#include "model/families/families.h"

namespace tessera {

DecoderConfig phi3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 4096},
                                               {"original_max_position_embeddings", 4096},
                                               {"rms_norm_eps", 1e-5}});
  AttentionSpec attention = read_attention(file);
  attention.query_key_value = {"qkv_proj"};
  DenseSpec dense = read_dense(file);
  dense.in = {"gate_up_proj"};

  // The first checkpoints have two other names for LongRoPE.
  nlohmann::json rope = rope_parameters(file).json();
  const nlohmann::json type = rope.contains("rope_type") ? rope["rope_type"] : rope["type"];
  if (type == "su" || type == "yarn") rope["rope_type"] = "longrope";
  attention.rope = read_rope(ConfigFile(rope), attention.head_width, PartialRope::allowed);
  DecoderConfig config = llama_like(file, attention, dense);
  read_sliding_layers(
      file, [&](std::size_t) { return file.has("sliding_window"); }, config);
  return config;
}

}  // namespace tessera
