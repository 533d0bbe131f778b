#include <cmath>

#include "model/families/families.h"

namespace tessera {
namespace {

// nanoGPT and its kin store matrices as nn.Linear does, and may have no biases. config.json tells neither.
void fit_gpt2(DecoderConfig& config, const Weights& weights) {
  const bool biased = weights.contains("ln_f.bias") || weights.contains("h.0.ln_1.bias");
  config.style.norm_bias = biased;
  for (LayerSpec& layer : config.layers)
    layer.attention().bias = layer.attention().out_bias = layer.dense().bias = biased;
  config.style.inputs_first =
      weights.peek("h.0.attn.c_attn.weight").shape != Shape{3 * config.width, config.width};
}

}  // namespace

DecoderConfig gpt2_config(const ConfigFile& given) {
  // transformers has two names for each of these four, and lets the newer one win.
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", given.size("n_positions", 1024)},
                                               {"hidden_size", given.size("n_embd", 768)},
                                               {"num_hidden_layers", given.size("n_layer", 12)},
                                               {"num_attention_heads", given.size("n_head", 12)}});
  const std::size_t width = file.size("hidden_size");
  const std::size_t heads = file.size("num_attention_heads");
  require_multiple(width, "n_embd", heads, "n_head");
  DecoderConfig config{
      .vocabulary = file.size("vocab_size", 50257),
      .positions = file.size("max_position_embeddings"),
      .max_default_window = SIZE_MAX,
      .width = width,
      .tied_head = file.flag("tie_word_embeddings", true),
      .names = {.trunk = "transformer.",
                .token_embeddings = "wte",
                .position_embeddings = "wpe",
                .layers = "h",
                .final_norm = "ln_f"},
      .style = {.norm_epsilon = static_cast<float>(file.fraction("layer_norm_epsilon", 1e-5))},
      .fit_to_weights = fit_gpt2};

  AttentionSpec attention{.module = "attn",
                          .query_key_value = {"c_attn"},
                          .out = "c_proj",
                          .heads = heads,
                          .key_value_heads = heads,
                          .head_width = width / heads};
  const DenseSpec dense{.in = {"c_fc"},
                        .out = "c_proj",
                        .width = file.size("n_inner", 4 * width),
                        .gated = false,
                        .activation = file.activation("activation_function", "gelu_new")};
  for (std::size_t number = 1; number <= count_layers(file); ++number) {
    attention.divisor = file.flag("scale_attn_weights", true) ? std::sqrt(attention.head_width) : 1;
    if (file.flag("scale_attn_by_inverse_layer_idx", false)) attention.divisor *= static_cast<double>(number);
    config.layers.push_back({attention, {"ln_1"}, dense, {"ln_2"}});
  }
  return config;
}

}  // namespace tessera
