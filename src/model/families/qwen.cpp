#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

DecoderConfig qwen_like(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 32}, {"max_position_embeddings", 32768}, {"sliding_window", 4096}});
  DecoderConfig config = llama_like(file);
  config.rope = read_rope(rope_parameters(file), config);
  const bool slides = file.flag("use_sliding_window", false) && file.has("sliding_window");
  const std::size_t first = file.size("max_window_layers", 28, 0);
  read_sliding_layers(
      file, [&](std::size_t layer) { return slides && layer >= first; }, config);
  if (!slides && config.sliding_window != 0) {
    fail("layer_types has sliding layers, but use_sliding_window is false; correct one");
  }
  return config;
}

}  // namespace

DecoderConfig qwen2_config(const ConfigFile& file) {
  DecoderConfig config = qwen_like(file);
  config.biases.query_key_value = true;
  return config;
}

DecoderConfig qwen3_config(const ConfigFile& file) {
  DecoderConfig config = qwen_like(file.with_defaults({{"head_dim", 128}}));
  config.biases.query_key_value = config.biases.attention_out = file.flag("attention_bias", false);
  config.names.query_norm = "self_attn.q_norm";
  config.names.key_norm = "self_attn.k_norm";
  return config;
}

}  // namespace tessera
