#include <cmath>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// nanoGPT and its kin store matrices as nn.Linear does, and may have no biases. config.json tells neither.
void fit_gpt2(DecoderConfig& config, const Weights& weights) {
  const bool biased = weights.contains("ln_f.bias") || weights.contains("h.0.ln_1.bias");
  config.biases = {.norms = biased, .query_key_value = biased, .attention_out = biased, .mlp = biased};
  config.inputs_first = weights.peek("h.0.attn.c_attn.weight").shape != Shape{3 * config.width, config.width};
}

}  // namespace

DecoderConfig gpt2_config(const ConfigFile& file) {
  DecoderConfig config;
  config.vocabulary = file.size("vocab_size", 50257);
  // transformers has two names for each of these four, and lets the newer one win.
  config.positions = file.size("max_position_embeddings", file.size("n_positions", 1024));
  config.max_default_window = config.positions;
  config.width = file.size("hidden_size", file.size("n_embd", 768));
  config.layers = file.size("num_hidden_layers", file.size("n_layer", 12));
  config.heads = config.key_value_heads = file.size("num_attention_heads", file.size("n_head", 12));
  if (config.width % config.heads != 0) {
    fail("n_embd ({}) is not a multiple of n_head ({}); correct one", config.width, config.heads);
  }
  config.head_width = config.width / config.heads;
  config.mlp_width = file.size("n_inner", 4 * config.width);
  if (file.flag("scale_attn_weights", true)) config.attention_divisor = std::sqrt(config.head_width);
  config.divide_by_layer = file.flag("scale_attn_by_inverse_layer_idx", false);
  config.activation = file.activation("activation_function", "gelu_new");
  config.norm_epsilon = static_cast<float>(file.fraction("layer_norm_epsilon", 1e-5));
  config.tied_head = file.flag("tie_word_embeddings", true);
  config.names = {.trunk = "transformer.",
                  .token_embeddings = "wte",
                  .position_embeddings = "wpe",
                  .final_norm = "ln_f",
                  .layers = "h",
                  .attention_norm = "ln_1",
                  .query_key_value = {"attn.c_attn"},
                  .attention_out = "attn.c_proj",
                  .mlp_norm = "ln_2",
                  .mlp_in = {"mlp.c_fc"},
                  .mlp_out = "mlp.c_proj"};
  config.fit_to_weights = fit_gpt2;
  return config;
}

}  // namespace tessera
