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

}  // namespace tessera
