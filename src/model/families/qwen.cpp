#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

DecoderConfig qwen_like(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults(
      {{"num_key_value_heads", 32}, {"max_position_embeddings", 32768}, {"sliding_window", 4096}});
  DecoderConfig config = llama_like(file, rotary_attention(file), read_dense(file));
  const bool slides = file.flag("use_sliding_window", false) && file.has("sliding_window");
  const std::size_t first = file.size("max_window_layers", 28, 0);
  read_sliding_layers(
      file, [&](std::size_t layer) { return slides && layer >= first; }, config);
  for (LayerSpec& layer : config.layers) {
    if (!slides && layer.attention().window != 0)
      fail("layer_types has sliding layers, but use_sliding_window is false; correct one");
  }
  return config;
}

}  // namespace

DecoderConfig qwen2_config(const ConfigFile& file) {
  DecoderConfig config = qwen_like(file);
  for (LayerSpec& layer : config.layers) layer.attention().bias = true;
  return config;
}

DecoderConfig qwen3_config(const ConfigFile& file) {
  DecoderConfig config = qwen_like(file.with_defaults({{"head_dim", 128}}));
  for (LayerSpec& layer : config.layers) {
    AttentionSpec& attention = layer.attention();
    attention.bias = attention.out_bias = file.flag("attention_bias", false);
    attention.query_norm = "q_norm";
    attention.key_norm = "k_norm";
  }
  return config;
}

}  // namespace tessera
