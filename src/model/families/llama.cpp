#include <cmath>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {

AttentionSpec read_attention(const ConfigFile& file) {
  AttentionSpec attention{.heads = file.size("num_attention_heads")};
  attention.key_value_heads = file.size("num_key_value_heads", attention.heads);
  if (attention.heads % attention.key_value_heads != 0) {
    fail("{} attention heads cannot share {} key and value heads equally; correct one of the two",
         attention.heads, attention.key_value_heads);
  }
  attention.head_width = file.size("head_dim", file.size("hidden_size") / attention.heads);
  if (attention.head_width == 0)
    fail("there are more attention heads than hidden dimensions; correct one of the two");
  attention.divisor = std::sqrt(attention.head_width);
  return attention;
}

AttentionSpec rotary_attention(const ConfigFile& file, PartialRope partial) {
  AttentionSpec attention = read_attention(file);
  attention.rope = read_rope(rope_parameters(file), attention.head_width, partial);
  return attention;
}

AttentionSpec with_head_norms(AttentionSpec attention) {
  attention.query_norm = "q_norm";
  attention.key_norm = "k_norm";
  return attention;
}

DenseSpec read_dense(const ConfigFile& file) {
  return {.width = file.size("intermediate_size"), .activation = file.activation("hidden_act", "silu")};
}

DecoderConfig llama_like(const ConfigFile& file, const MixerSpec& mixer,
                         const FeedForwardSpec& feed_forward) {
  const LayerSpec layer{mixer, {"input_layernorm"}, feed_forward, {"post_attention_layernorm"}};
  return {.vocabulary = file.size("vocab_size"),
          .positions = file.size("max_position_embeddings", 2048),
          .width = file.size("hidden_size"),
          .layers = std::vector(count_layers(file), layer),
          .tied_head = file.flag("tie_word_embeddings", false),
          .style = {.norm = NormKind::rms,
                    .norm_epsilon = static_cast<float>(file.fraction("rms_norm_eps", 1e-6))}};
}

DecoderConfig llama_config(const ConfigFile& file) {
  AttentionSpec attention = rotary_attention(file);
  attention.bias = attention.out_bias = file.flag("attention_bias", false);
  DenseSpec dense = read_dense(file);
  dense.bias = file.flag("mlp_bias", false);
  return llama_like(file, attention, dense);
}

// Despite its name, no_rope_layers has a 1 for each layer that has RoPE.
DecoderConfig smollm3_config(const ConfigFile& given) {
  const ConfigFile file = given.with_defaults({{"num_key_value_heads", 4},
                                               {"max_position_embeddings", 32768},
                                               {"rope_theta", 2e6},
                                               {"tie_word_embeddings", true}});
  DecoderConfig config = llama_config(file);
  const Json* marks = file.find("no_rope_layers");
  if (marks != nullptr && (!marks->is_array() || marks->size() < config.layers.size()))
    fail("no_rope_layers is not a list of {} layers; correct it", config.layers.size());
  const auto lacks_rope = [&](std::size_t i) {
    if (marks == nullptr) return (i + 1) % file.size("no_rope_layer_interval", 4) == 0;
    const Json& mark = (*marks)[i];
    return mark.is_boolean() ? !mark.get<bool>() : mark == 0;
  };
  read_switched_sliding_layers(file, lacks_rope, config);
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    if (lacks_rope(i)) config.layers[i].attention().rope = {};
  }
  return config;
}

}  // namespace tessera
