#include "model/families/families.h"

#include <cmath>
#include <map>

#include "base/error.h"

namespace tessera {

DecoderConfig read_decoder_config(const ConfigFile& file) {
  static const std::map<std::string, Family*> families = {
      {"gpt2", gpt2_config},         {"gpt_neox", gpt_neox_config}, {"llama", llama_config},
      {"mistral", mistral_config},   {"qwen2", qwen2_config},       {"qwen3", qwen3_config},
      {"phi3", phi3_config},         {"olmo2", olmo2_config},       {"gemma2", gemma2_config},
      {"gemma3_text", gemma3_config}};
  // The first GPT-2 checkpoints are older than model_type.
  const std::string type = file.text("model_type", file.has("n_embd") ? "gpt2" : "");
  if (type.empty()) fail("no model_type; add \"model_type\": \"gpt2\" if it is one");
  if (!families.contains(type)) fail_unsupported(fmt::format("the architecture \"{}\"", type));
  file.refuse({"add_cross_attention", "pruned_heads", "quantization_config", "quantization", "num_experts",
               "num_local_experts", "per_layer_config", "rope_interleaved", "use_bidirectional_attention",
               "transformers_weights"});
  if (!file.flag("is_causal", true)) fail_unsupported("is_causal false");
  // A checkpoint's own code may do anything. Phi-3 still names the code that has since joined transformers.
  const std::string code = type == "phi3" ? file.section("auto_map").text("AutoModelForCausalLM", "") : "";
  if (!code.ends_with("modeling_phi3.Phi3ForCausalLM")) file.refuse({"auto_map"});
  DecoderConfig config = families.at(type)(file);

  // Models with a vocabulary of their own often keep GPT-2's 50256 here, which names nothing.
  const auto* bos = file.find("bos_token_id");
  if (bos != nullptr && bos->is_number_unsigned() && *bos < config.vocabulary) {
    config.bos_token = bos->get<std::uint32_t>();
  }
  return config;
}

DecoderConfig read_sizes(const ConfigFile& file) {
  DecoderConfig config;
  config.vocabulary = file.size("vocab_size");
  config.positions = file.size("max_position_embeddings", 2048);
  config.width = file.size("hidden_size");
  config.layers = file.size("num_hidden_layers");
  config.mlp_width = file.size("intermediate_size");
  config.heads = file.size("num_attention_heads");
  config.key_value_heads = file.size("num_key_value_heads", config.heads);
  if (config.heads % config.key_value_heads != 0) {
    fail("{} attention heads cannot share {} key and value heads equally; correct one of the two",
         config.heads, config.key_value_heads);
  }
  config.head_width = file.size("head_dim", config.width / config.heads);
  if (config.head_width == 0)
    fail("there are more attention heads than hidden dimensions; correct one of the two");
  config.attention_divisor = std::sqrt(config.head_width);
  config.tied_head = file.flag("tie_word_embeddings", false);
  return config;
}

void read_sliding_layers(const ConfigFile& file, const std::function<bool(std::size_t)>& by_default,
                         DecoderConfig& config) {
  const auto* types = file.find("layer_types");
  if (types != nullptr && (!types->is_array() || types->size() != config.layers)) {
    fail("layer_types is not a list of {} layers; correct it", config.layers);
  }
  for (std::size_t i = 0; i < config.layers; ++i) {
    const bool slides = types == nullptr ? by_default(i) : (*types)[i] == "sliding_attention";
    if (types != nullptr && !slides && (*types)[i] != "full_attention") {
      fail_unsupported(fmt::format("{} in layer_types", (*types)[i].dump()));
    }
    config.sliding_layers.push_back(slides);
    if (slides) config.sliding_window = file.size("sliding_window");
  }
}

}  // namespace tessera
