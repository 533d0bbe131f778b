#include "model/families/families.h"

namespace tessera {

DecoderConfig mistral_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 8}, {"max_position_embeddings", 131072}, {"sliding_window", 4096}});
  DecoderConfig config = llama_like(file, rotary_attention(file), read_dense(file));
  read_sliding_layers(
      file, [&](std::size_t) { return file.has("sliding_window"); }, config);
  return config;
}

}  // namespace tessera
