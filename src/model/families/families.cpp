#include "model/families/families.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace tessera {
namespace {

struct FamilyEntry {
  Family* read;
  bool has_experts = false;
  std::string_view own_code;  // its checkpoints still name code that has since joined transformers
};

const FamilyEntry& family_of(const std::string& type) {
  static const std::map<std::string, FamilyEntry> kFamilies = {
      {"deepseek_v3", {deepseek_v3_config, true, "modeling_deepseek.DeepseekV3ForCausalLM"}},
      {"gemma2", {gemma2_config}},
      {"gemma3_text", {gemma3_config}},
      {"gemma4_text", {gemma4_config, true}},
      {"glm4_moe", {glm4_moe_config, true}},
      {"gpt2", {gpt2_config}},
      {"gpt_neox", {gpt_neox_config}},
      {"gpt_oss", {gpt_oss_config, true}},
      {"granite", {granite_config}},
      {"granitemoehybrid", {granite_hybrid_config, true}},
      {"lfm2", {lfm2_config}},
      {"llama", {llama_config}},
      {"ministral", {mistral_config}},
      {"ministral3", {ministral3_config}},
      {"mistral", {mistral_config}},
      {"mixtral", {mixtral_config, true}},
      {"nemotron_h", {nemotron_h_config, true, "modeling_nemotron_h.NemotronHForCausalLM"}},
      {"olmo2", {olmo2_config}},
      {"olmo3", {olmo3_config}},
      {"olmoe", {olmoe_config, true}},
      {"phi3", {phi3_config, false, "modeling_phi3.Phi3ForCausalLM"}},
      {"qwen2", {qwen2_config}},
      {"qwen2_5_vl_text", {qwen2_5_vl_config}},
      {"qwen3", {qwen3_config}},
      {"qwen3_5_moe_text", {qwen3_5_moe_config, true}},
      {"qwen3_5_text", {qwen3_5_config}},
      {"qwen3_moe", {qwen3_moe_config, true}},
      {"qwen3_next", {qwen3_next_config, true}},
      {"qwen3_vl_moe_text", {qwen3_vl_moe_config, true}},
      {"qwen3_vl_text", {qwen3_vl_config}},
      {"smollm3", {smollm3_config}}};
  if (type.empty()) fail("no model_type; add \"model_type\": \"gpt2\" if it is one");
  if (!kFamilies.contains(type)) fail_unsupported(fmt::format("the architecture \"{}\"", type));
  return kFamilies.at(type);
}

// transformers still reads these older names of layer types.
Json current_name(const Json& type) {
  if (type == "attention") return "full_attention";
  return type == "conv" || type == "mamba" ? Json("linear_attention") : type;
}

}  // namespace

DecoderConfig read_decoder_config(const ConfigFile& whole) {
  const ConfigFile file = text_model_of(whole);
  // The first GPT-2 checkpoints are older than model_type.
  const std::string type = file.text("model_type", file.has("n_embd") ? "gpt2" : "");
  const FamilyEntry& family = family_of(type);
  file.refuse({"add_cross_attention", "pruned_heads", "rope_interleaved", "transformers_weights"});
  if (!family.has_experts) file.refuse({"num_experts", "num_local_experts"});
  if (type != "gemma4_text") file.refuse({"per_layer_config"});
  file.require("use_bidirectional_attention", {false, "vision"});
  file.require("is_causal", {true});
  // A checkpoint's own code may do anything.
  if (family.own_code.empty() ||
      !file.section("auto_map").text("AutoModelForCausalLM", "").ends_with(family.own_code))
    file.refuse({"auto_map"});
  DecoderConfig config = family.read(file);
  config.family = type;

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
    chosen[i] = types == nullptr ? by_default(i) : current_name((*types)[i]) == std::string(other);
    if (types != nullptr && !chosen[i] && current_name((*types)[i]) != "full_attention") {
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

void read_switched_sliding_layers(const ConfigFile& file, const std::function<bool(std::size_t)>& by_default,
                                  DecoderConfig& config) {
  const bool is_on = file.flag("use_sliding_window", false) && file.has("sliding_window");
  if (!is_on && file.lists("layer_types", "sliding_attention"))
    fail("layer_types has sliding layers, but use_sliding_window is false; correct one");
  read_sliding_layers(
      file, [&](std::size_t layer) { return is_on && by_default(layer); }, config);
}

void read_recurrent_layers(const ConfigFile& file, const std::function<bool(std::size_t)>& by_default,
                           const MixerSpec& mixer, DecoderConfig& config) {
  const std::vector<bool> recurs = layers_of_type(file, "linear_attention", by_default);
  for (std::size_t i = 0; i < recurs.size(); ++i) {
    if (recurs[i]) config.layers[i].mixer = mixer;
  }
}

void leave_out_further_layers(DecoderConfig& config, std::size_t count) {
  const std::size_t layers = config.layers.size();
  for (std::size_t i = 0; i < std::min(count, layers); ++i)
    config.names.left_out.push_back(fmt::format("layers.{}.", layers + i));
}

void require_multiple(std::size_t whole, std::string_view whole_name, std::size_t part,
                      std::string_view part_name) {
  if (whole % part != 0)
    fail("{} ({}) is not a multiple of {} ({}); correct one", whole_name, whole, part_name, part);
}

}  // namespace tessera
