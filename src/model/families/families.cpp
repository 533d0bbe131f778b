#include "model/families/families.h"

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

std::size_t count_layers(const ConfigFile& file) {
  constexpr std::size_t kMaxLayers = 4096;
  const std::size_t count = file.size("num_hidden_layers");
  if (count > kMaxLayers) fail("num_hidden_layers is over {}; correct it", kMaxLayers);
  return count;
}

std::vector<bool> layers_of_type(const ConfigFile& file, std::string_view other,
                                 const std::function<bool(std::size_t)>& by_default) {
  std::vector<bool> chosen(count_layers(file));
  const auto* types = file.find("layer_types");
  if (types != nullptr && (!types->is_array() || types->size() != chosen.size())) {
    fail("layer_types is not a list of {} layers; correct it", chosen.size());
  }
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = types == nullptr ? by_default(i) : (*types)[i] == std::string(other);
    if (types != nullptr && !chosen[i] && (*types)[i] != "full_attention") {
      fail_unsupported(fmt::format("{} in layer_types", (*types)[i].dump()));
    }
  }
  return chosen;
}

void read_sliding_layers(const ConfigFile& file, const std::function<bool(std::size_t)>& by_default,
                         DecoderConfig& config) {
  const std::vector<bool> slides = layers_of_type(file, "sliding_attention", by_default);
  for (std::size_t i = 0; i < slides.size(); ++i)
    config.layers[i].attention().window = slides[i] ? file.size("sliding_window") : 0;
}

}  // namespace tessera
