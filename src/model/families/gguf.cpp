// GGUF's metadata is respelled as the config.json that it came from, and read by the same families. Where the
// metadata is silent, llama.cpp's rules apply.
#include <algorithm>
#include <map>
#include <type_traits>
#include <variant>

#include "base/error.h"
#include "model/families/families.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

// The values whose keys begin with the architecture's name, without it.
ConfigFile architecture_metadata(const GgufFile& file, const std::string& architecture) {
  Json fields = Json::object();
  for (const auto& item : file.metadata()) {
    if (!item.first.starts_with(architecture + ".")) continue;
    const auto as_json = [&]<class T>(const T& value) -> Json {
      if constexpr (std::is_same_v<T, GgufFile::List>) {
        return file.numbers(item.first);
      } else {
        return value;
      }
    };
    fields[item.first.substr(architecture.size() + 1)] = std::visit(as_json, item.second);
  }
  ConfigFile metadata(std::move(fields));
  // llama.cpp passes over a key that the architecture has no use for, and never reads yarn_attn_factor and
  // yarn_ext_factor for these.
  metadata.refuse_all_but({"attention.causal",
                           "attention.head_count",
                           "attention.head_count_kv",
                           "attention.key_length",
                           "attention.key_length_swa",
                           "attention.layer_norm_epsilon",
                           "attention.layer_norm_rms_epsilon",
                           "attention.recurrent_layers",
                           "attention.shared_kv_layers",
                           "attention.sliding_window",
                           "attention.sliding_window_pattern",
                           "attention.value_length",
                           "attention.value_length_swa",
                           "block_count",
                           "context_length",
                           "embedding_length",
                           "embedding_length_per_layer_input",
                           "expert_count",
                           "expert_feed_forward_length",
                           "expert_shared_feed_forward_length",
                           "expert_used_count",
                           "feed_forward_length",
                           "final_logit_softcapping",
                           "full_attention_interval",
                           "n_deepstack_layers",
                           "nextn_predict_layers",
                           "pooling_type",
                           "rope.dimension_count",
                           "rope.dimension_count_swa",
                           "rope.dimension_sections",
                           "rope.freq_base",
                           "rope.freq_base_swa",
                           "rope.scale_linear",
                           "rope.scaling.attn_factor",
                           "rope.scaling.factor",
                           "rope.scaling.finetuned",
                           "rope.scaling.original_context_length",
                           "rope.scaling.type",
                           "rope.scaling.yarn_attn_factor",
                           "rope.scaling.yarn_beta_fast",
                           "rope.scaling.yarn_beta_slow",
                           "rope.scaling.yarn_ext_factor",
                           "rope.scaling.yarn_truncate",
                           "shortconv.l_cache",
                           "ssm.conv_kernel",
                           "ssm.group_count",
                           "ssm.inner_size",
                           "ssm.state_size",
                           "ssm.time_step_rank",
                           "tensor_data_layout",
                           "vocab_size"});
  metadata.require("attention.causal", {true});
  return metadata;
}

// Some keys hold one number for all layers, or a list with a number for each.
std::size_t size_in_layer(const ConfigFile& metadata, const char* key, std::size_t layer,
                          std::size_t least = 1) {
  const Json* list = metadata.find(key);
  if (list == nullptr || !list->is_array()) return metadata.size(key, {}, least);
  if (layer >= list->size()) fail("{} has no value for layer {}; convert the model again", key, layer);
  return ConfigFile(Json::object({{key, (*list)[layer]}})).size(key, {}, least);
}

// A layer is of the type `marked` where the key's number is `mark`.
Json layer_types_by(const ConfigFile& metadata, const char* key, std::size_t mark, const char* marked,
                    const Json& fields) {
  Json types = Json::array();
  for (std::size_t i = 0; i < count_layers(ConfigFile(fields)); ++i)
    types.push_back(size_in_layer(metadata, key, i, 0) == mark ? marked : "full_attention");
  return types;
}

// All but the number of heads of keys and the width of the MLP, which may differ from layer to layer.
Json respelled(const ConfigFile& metadata, bool truncates_yarn) {
  const std::size_t width = metadata.size("embedding_length");
  const std::size_t heads = metadata.size("attention.head_count");
  const std::size_t head_width =
      metadata.size("attention.key_length", std::max<std::size_t>(width / heads, 1));
  metadata.require("attention.value_length", {head_width});
  const std::size_t context = metadata.size("context_length");
  const std::string scaling = metadata.text("rope.scaling.type", "linear");
  const Json rope = {
      {"rope_type", scaling == "none" ? "default" : scaling},
      {"factor", metadata.positive("rope.scaling.factor", metadata.positive("rope.scale_linear", 1))},
      {"original_max_position_embeddings", metadata.size("rope.scaling.original_context_length", context)},
      {"beta_fast", metadata.positive("rope.scaling.yarn_beta_fast", 32)},
      {"beta_slow", metadata.positive("rope.scaling.yarn_beta_slow", 1)},
      {"truncate", metadata.flag("rope.scaling.yarn_truncate", truncates_yarn)}};
  const std::size_t blocks = metadata.size("block_count");
  Json fields = {
      {"max_position_embeddings", context},
      {"hidden_size", width},
      {"num_hidden_layers", blocks - std::min(blocks, metadata.size("nextn_predict_layers", 0, 0))},
      {"num_attention_heads", heads},
      {"head_dim", head_width},
      {"rms_norm_eps", metadata.fraction("attention.layer_norm_rms_epsilon")},
      {"rope_theta", metadata.positive("rope.freq_base", 10000)},
      {"rope_scaling", rope},
      {"tie_word_embeddings", true}};
  if (metadata.size("expert_count", 0, 0) != 0) {
    fields["num_experts"] = metadata.size("expert_count");
    fields["num_experts_per_tok"] = metadata.size("expert_used_count");
    fields["moe_intermediate_size"] = metadata.size(
        metadata.has("expert_feed_forward_length") ? "expert_feed_forward_length" : "feed_forward_length");
    fields["norm_topk_prob"] = true;
  }
  return fields;
}

void respell_llama(const ConfigFile& metadata, Json& fields) {
  metadata.require("rope.dimension_count", {fields["head_dim"]});
  fields["num_key_value_heads"] =
      metadata.size("attention.head_count_kv", metadata.size("attention.head_count"));
  fields["intermediate_size"] = fields.contains("num_experts") ? fields["moe_intermediate_size"]
                                                               : Json(metadata.size("feed_forward_length"));
  if (fields["model_type"] == "llama" && fields.contains("num_experts")) fields["model_type"] = "mixtral";
}

void respell_gpt_oss(const ConfigFile& metadata, Json& fields) {
  respell_llama(metadata, fields);
  metadata.require("attention.sliding_window_pattern", {2});
  metadata.require("rope.freq_base_swa", {fields["rope_theta"]});
  fields["sliding_window"] = metadata.size("attention.sliding_window");
}

void respell_softcap(const ConfigFile& metadata, Json& fields) {
  if (metadata.has("final_logit_softcapping") && *metadata.find("final_logit_softcapping") != 0)
    fields["final_logit_softcapping"] = metadata.positive("final_logit_softcapping");
}

void respell_gemma3(const ConfigFile& metadata, Json& fields) {
  respell_llama(metadata, fields);
  respell_softcap(metadata, fields);
  const std::size_t window = metadata.size("attention.sliding_window", 0, 0);
  fields["sliding_window"] = window;
  fields["sliding_window_pattern"] = window == 0 ? 1 : metadata.size("attention.sliding_window_pattern", 6);
  fields["rope_local_base_freq"] = metadata.positive("rope.freq_base_swa", 10000);
  // The file does not hold this. Only the model of 27B, known by its 62 layers, does not use the head's
  // width.
  fields["query_pre_attn_scalar"] = fields["head_dim"];
  if (fields["num_hidden_layers"] == 62) {
    fields["query_pre_attn_scalar"] =
        metadata.size("embedding_length") / metadata.size("attention.head_count");
  }
}

void respell_gemma4(const ConfigFile& metadata, Json& fields) {
  const std::size_t sliding_width = metadata.size("attention.key_length_swa");
  metadata.require("rope.dimension_count", {fields["head_dim"]});
  for (const char* key : {"attention.value_length_swa", "rope.dimension_count_swa"})
    metadata.require(key, {sliding_width});
  respell_softcap(metadata, fields);
  const Json types =
      layer_types_by(metadata, "attention.sliding_window_pattern", 1, "sliding_attention", fields);
  for (std::size_t i = 0; i < types.size(); ++i) {
    fields["per_layer_config"][std::to_string(i)] = {
        {"head_dim", types[i] == "sliding_attention" ? Json(sliding_width) : fields["head_dim"]},
        {"num_key_value_heads", size_in_layer(metadata, "attention.head_count_kv", i)}};
  }
  fields["rope_scaling"]["rope_theta"] = fields["rope_theta"];
  const std::size_t mlp_width = size_in_layer(metadata, "feed_forward_length", 0);
  fields.update(
      {{"layer_types", types},
       {"intermediate_size", mlp_width},
       {"use_double_wide_mlp", size_in_layer(metadata, "feed_forward_length", types.size() - 1) != mlp_width},
       {"sliding_window", metadata.size("attention.sliding_window")},
       {"num_kv_shared_layers", metadata.size("attention.shared_kv_layers", 0, 0)},
       {"hidden_size_per_layer_input", metadata.size("embedding_length_per_layer_input", 0, 0)},
       {"enable_moe_block", fields.contains("num_experts")},
       {"top_k_experts", metadata.size("expert_used_count", 0, 0)},
       {"rope_parameters",
        {{"full_attention", fields["rope_scaling"]},
         {"sliding_attention", {{"rope_theta", metadata.positive("rope.freq_base_swa", 10000)}}}}}});
  fields.erase("rope_scaling");
  fields.erase("rope_theta");
}

void respell_qwen3_5(const ConfigFile& metadata, Json& fields) {
  const std::size_t value_heads = metadata.size("ssm.time_step_rank");
  const auto head_width = fields["head_dim"].get<std::size_t>();
  // A half more keeps the product with the width from being rounded down.
  const double turned = static_cast<double>(metadata.size("rope.dimension_count", head_width)) + 0.5;
  fields.update(
      {{"num_key_value_heads", metadata.size("attention.head_count_kv")},
       {"intermediate_size", metadata.size("feed_forward_length", 0, 0)},
       {"shared_expert_intermediate_size", metadata.size("expert_shared_feed_forward_length", 0, 0)},
       {"partial_rotary_factor", std::min(turned / static_cast<double>(head_width), 1.0)},
       {"full_attention_interval", metadata.size("full_attention_interval", 4)},
       {"linear_conv_kernel_dim", metadata.size("ssm.conv_kernel")},
       {"linear_key_head_dim", metadata.size("ssm.state_size")},
       {"linear_num_key_heads", metadata.size("ssm.group_count")},
       {"linear_num_value_heads", value_heads},
       {"linear_value_head_dim", metadata.size("ssm.inner_size") / value_heads}});
  if (metadata.has("attention.recurrent_layers"))
    fields["layer_types"] =
        layer_types_by(metadata, "attention.recurrent_layers", 1, "linear_attention", fields);
}

void respell_lfm2(const ConfigFile& metadata, Json& fields) {
  metadata.require("rope.dimension_count", {fields["head_dim"]});
  metadata.refuse({"attention.sliding_window"});
  const Json types = layer_types_by(metadata, "attention.head_count_kv", 0, "conv", fields);
  std::size_t key_value_heads = 1;
  for (std::size_t i = 0; i < types.size(); ++i)
    key_value_heads = std::max(key_value_heads, size_in_layer(metadata, "attention.head_count_kv", i, 0));
  fields.update({{"layer_types", types},
                 {"num_key_value_heads", key_value_heads},
                 {"intermediate_size", metadata.size("feed_forward_length")},
                 {"block_auto_adjust_ff_dim", false},
                 {"conv_L_cache", metadata.size("shortconv.l_cache")},
                 {"norm_eps", fields["rms_norm_eps"]}});
}

struct Architecture {
  const char* model_type;
  void (*respell)(const ConfigFile& metadata, Json& fields) = respell_llama;
  bool has_post_attention_norm = false;
};

const Architecture& architecture_named(const std::string& name) {
  static const std::map<std::string, Architecture> kArchitectures = {
      {"gemma3", {"gemma3_text", respell_gemma3, true}},
      {"gemma4", {"gemma4_text", respell_gemma4, true}},
      {"gpt-oss", {"gpt_oss", respell_gpt_oss, true}},
      {"lfm2", {"lfm2", respell_lfm2}},
      {"llama", {"llama"}},
      {"qwen2", {"qwen2"}},
      {"qwen2vl", {"qwen2"}},
      {"qwen3", {"qwen3"}},
      {"qwen35", {"qwen3_5_text", respell_qwen3_5, true}},
      {"qwen35moe", {"qwen3_5_moe_text", respell_qwen3_5, true}},
      {"qwen3moe", {"qwen3_moe"}},
      {"qwen3vl", {"qwen3"}},
      {"qwen3vlmoe", {"qwen3_moe"}}};
  if (!kArchitectures.contains(name)) fail_unsupported(fmt::format("the GGUF architecture \"{}\"", name));
  return kArchitectures.at(name);
}

// The converter adds the 1 to gains that lack it, reorders Llama's queries and keys and the delta rule's
// values, and stores some scalings of RoPE as a divisor for each frequency.
void follow_converter(const std::string& architecture, double rope_magnitude, Weights& weights,
                      DecoderConfig& config) {
  config.style.gain_offset = 0;
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    LayerSpec& layer = config.layers[i];
    if (auto* experts = std::get_if<ExpertsSpec>(&layer.feed_forward)) experts->interleaved = false;
    if (auto* delta = std::get_if<DeltaRuleSpec>(&layer.mixer)) delta->as_in_gguf = true;
    auto* attention = std::get_if<AttentionSpec>(&layer.mixer);
    if (attention == nullptr) continue;
    attention->keys_as_values =
        architecture == "gemma4" && !weights.contains(fmt::format("layers.{}.self_attn.v_proj.weight", i));
    Rope& rope = attention->rope;
    rope.adjacent_pairs = architecture == "llama";
    rope.magnitude *= static_cast<float>(rope_magnitude);
    const bool is_divided = architecture == "llama" || (architecture == "gemma4" && attention->window == 0);
    if (!is_divided || !weights.contains("rope_freqs.weight")) continue;
    const WeightMatrix divisors = weights.take("rope_freqs.weight", {rope.frequencies.size()});
    for (std::size_t pair = 0; pair < rope.frequencies.size(); ++pair)
      rope.frequencies[pair] /= static_cast<float>(divisors.view().at(0, pair));
  }
}

}  // namespace

DecoderConfig gguf_config(const GgufFile& file, Weights& weights) {
  const auto in_file = [&](const auto& work) { return with_place(file.name(), work); };
  const std::string name = in_file([&] {
    if (file.text("general.type") == "adapter") fail("this is an adapter; merge it with llama-export-lora");
    return std::string(file.text("general.architecture").value_or(""));
  });
  const Architecture architecture = in_file([&] { return architecture_named(name); });
  const ConfigFile metadata = in_file([&] { return architecture_metadata(file, name); });
  weights.spell_as_gguf([has = architecture.has_post_attention_norm](std::string_view tensor) {
    return gguf_name(tensor, has);
  });
  const std::size_t vocabulary = weights.peek("embed_tokens.weight").matrix().rows;

  DecoderConfig config = in_file([&] {
    // The first files of gpt-oss do not say that its YaRN is not truncated.
    Json fields = respelled(metadata, name != "gpt-oss");
    fields["model_type"] = architecture.model_type;
    fields["vocab_size"] = vocabulary;
    if (const auto bos = file.integer("tokenizer.ggml.bos_token_id"))
      fields["bos_token_id"] = static_cast<std::uint64_t>(*bos);
    architecture.respell(metadata, fields);
    DecoderConfig read = read_decoder_config(ConfigFile(std::move(fields)));
    leave_out_further_layers(read, metadata.size("nextn_predict_layers", 0, 0));
    return read;
  });
  follow_converter(name, in_file([&] { return metadata.positive("rope.scaling.attn_factor", 1); }), weights,
                   config);
  return config;
}

}  // namespace tessera
