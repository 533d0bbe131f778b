#include "model/families/families.h"

namespace tessera {

DecoderConfig phi3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 4096},
                                               {"original_max_position_embeddings", 4096},
                                               {"rms_norm_eps", 1e-5}});
  AttentionSpec attention = read_attention(file);
  attention.query_key_value = {"qkv_proj"};
  attention.window = file.size("sliding_window", 0);
  DenseSpec dense = read_dense(file);
  dense.in = {"gate_up_proj"};

  // The first checkpoints have two other names for LongRoPE.
  Json rope = rope_parameters(file).json();
  if (rope["rope_type"] == "su" || rope["rope_type"] == "yarn") rope["rope_type"] = "longrope";
  attention.rope = read_rope(ConfigFile(rope), attention.head_width, PartialRope::allowed);
  return llama_like(file, attention, dense);
}

}  // namespace tessera
