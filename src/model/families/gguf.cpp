// The config of a model in a GGUF file.
#include <algorithm>
#include <type_traits>
#include <variant>

#include "base/error.h"
#include "base/words.h"
#include "model/families/families.h"
#include "model/families/gguf_architectures.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

// llama.cpp passes over one of these that the architecture has no use for, and never reads yarn_attn_factor
// and yarn_ext_factor.
constexpr std::string_view kUsualKeys =
    "attention.causal attention.head_count attention.head_count_kv attention.key_length "
    "attention.key_length_swa attention.layer_norm_epsilon attention.layer_norm_rms_epsilon "
    "attention.recurrent_layers attention.shared_kv_layers attention.sliding_window "
    "attention.sliding_window_pattern attention.value_length attention.value_length_swa block_count "
    "context_length embedding_length embedding_length_per_layer_input expert_count "
    "expert_feed_forward_length expert_shared_feed_forward_length expert_used_count feed_forward_length "
    "final_logit_softcapping full_attention_interval n_deepstack_layers nextn_predict_layers pooling_type "
    "rope.dimension_count rope.dimension_count_swa rope.dimension_sections rope.freq_base "
    "rope.freq_base_swa rope.scale_linear rope.scaling.attn_factor rope.scaling.factor "
    "rope.scaling.finetuned rope.scaling.original_context_length rope.scaling.type "
    "rope.scaling.yarn_attn_factor rope.scaling.yarn_beta_fast rope.scaling.yarn_beta_slow "
    "rope.scaling.yarn_ext_factor rope.scaling.yarn_truncate shortconv.l_cache ssm.conv_kernel "
    "ssm.group_count ssm.inner_size ssm.state_size ssm.time_step_rank tensor_data_layout vocab_size";

constexpr std::string_view kSigmoidRouterKeys =
    "expert_gating_func expert_group_count expert_group_used_count expert_shared_count expert_weights_norm "
    "expert_weights_scale leading_dense_block_count";

struct Architecture {
  std::string_view names;
  const char* model_type;
  Respelling* respell = respell_llama;
  std::string_view own_keys;
  bool has_sigmoid_router = false;
};

constexpr Architecture kArchitectures[] = {
    {"deepseek2", "deepseek_v3", respell_deepseek2,
     "attention.key_length_mla attention.kv_lora_rank attention.q_lora_rank attention.value_length_mla "
     "rope.scaling.yarn_log_multiplier",
     true},
    {"gemma2", "gemma2", respell_gemma2, "attn_logit_softcapping"},
    {"gemma3", "gemma3_text", respell_gemma3},
    {"gemma4", "gemma4_text", respell_gemma4},
    {"glm4moe", "glm4_moe", respell_glm4_moe, "", true},
    {"gpt-oss", "gpt_oss", respell_gpt_oss},
    {"gpt2", "gpt2", respell_gpt2},
    {"gptneox", "gpt_neox", respell_gpt_neox, "use_parallel_residual"},
    {"granite granitehybrid granitemoe", "granitemoehybrid", respell_granite,
     "attention.scale embedding_scale logit_scale residual_scale"},
    {"lfm2", "lfm2", respell_lfm2},
    {"llama", "llama"},
    {"mistral3", "ministral3", respell_mistral3,
     "attention.temperature_scale rope.scaling.yarn_log_multiplier"},
    {"nemotron_h nemotron_h_moe", "nemotron_h", respell_nemotron_h, "", true},
    {"olmo2", "olmo2", respell_olmo2},
    {"olmoe", "olmoe", respell_olmoe},
    {"phi3", "phi3", respell_phi3},
    {"qwen2 qwen2vl", "qwen2"},
    {"qwen3 qwen3vl", "qwen3"},
    {"qwen35", "qwen3_5_text", respell_qwen3_5},
    {"qwen35moe", "qwen3_5_moe_text", respell_qwen3_5},
    {"qwen3moe qwen3vlmoe", "qwen3_moe"},
    {"qwen3next", "qwen3_next", respell_qwen3_5},
    {"smollm3", "smollm3", respell_smollm3, "attention.rope_pattern"}};

const Architecture& architecture_named(std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (has_word(architecture.names, name)) return architecture;
  }
  if (name == "clip")
    fail("this is a model's vision or audio tower (mmproj); give the file of its text model");
  fail_unsupported(fmt::format("the GGUF architecture \"{}\"", name));
}

// The values whose keys begin with the architecture's name, without it.
ConfigFile architecture_metadata(const GgufFile& file, const std::string& name,
                                 const Architecture& architecture) {
  Json fields = Json::object();
  for (const auto& item : file.metadata()) {
    if (!item.first.starts_with(name + ".")) continue;
    const auto as_json = [&]<class T>(const T& value) -> Json {
      if constexpr (std::is_same_v<T, GgufFile::List>) {
        return file.numbers(item.first);
      } else {
        return value;
      }
    };
    fields[item.first.substr(name.size() + 1)] = std::visit(as_json, item.second);
  }
  ConfigFile metadata(std::move(fields));
  for (const auto& item : metadata.json().items()) {
    const std::string& key = item.key();
    const bool is_known = has_word(kUsualKeys, key) || has_word(architecture.own_keys, key) ||
                          (architecture.has_sigmoid_router && has_word(kSigmoidRouterKeys, key));
    if (!is_known) metadata.refuse({key});
  }
  metadata.require("attention.causal", {true});
  return metadata;
}

// All but the number of heads of keys and the width of the MLP, which may differ from layer to layer.
Json respelled(const ConfigFile& metadata, bool truncates_yarn) {
  const std::size_t width = metadata.size("embedding_length");
  const std::size_t heads = metadata.size("attention.head_count");
  const std::size_t head_width =
      metadata.size("attention.key_length", std::max<std::size_t>(width / heads, 1));
  if (!metadata.has("attention.kv_lora_rank")) metadata.require("attention.value_length", {head_width});
  const std::size_t context = metadata.size("context_length");
  const std::string scaling = metadata.text("rope.scaling.type", "linear");
  const double factor = metadata.positive("rope.scaling.factor", metadata.positive("rope.scale_linear", 1));
  const Json rope = {
      {"rope_type", scaling == "none" || (scaling == "linear" && factor == 1) ? "default" : scaling},
      {"factor", factor},
      {"original_max_position_embeddings", metadata.size("rope.scaling.original_context_length", context)},
      {"beta_fast", metadata.positive("rope.scaling.yarn_beta_fast", 32)},
      {"beta_slow", metadata.positive("rope.scaling.yarn_beta_slow", 1)},
      {"truncate", metadata.flag("rope.scaling.yarn_truncate", truncates_yarn)}};
  const std::size_t blocks = metadata.size("block_count");
  const char* epsilon = "attention.layer_norm_rms_epsilon";
  if (!metadata.has(epsilon) && metadata.has("attention.layer_norm_epsilon"))
    epsilon = "attention.layer_norm_epsilon";
  Json fields = {
      {"max_position_embeddings", context},
      {"hidden_size", width},
      {"num_hidden_layers", blocks - std::min(blocks, metadata.size("nextn_predict_layers", 0, 0))},
      {"num_attention_heads", heads},
      {"head_dim", head_width},
      {"rms_norm_eps", metadata.fraction(epsilon)},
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

}  // namespace

DecoderConfig gguf_config(const GgufFile& file, Weights& weights) {
  const auto in_file = [&](const auto& work) { return with_place(file.name(), work); };
  const std::string name = in_file([&] {
    if (file.text("general.type") == "adapter") fail("this is an adapter; merge it with llama-export-lora");
    return std::string(file.text("general.architecture").value_or(""));
  });
  const Architecture architecture = in_file([&] { return architecture_named(name); });
  const ConfigFile metadata = in_file([&] { return architecture_metadata(file, name, architecture); });
  const std::size_t vocabulary = weights.peek("token_embd.weight").matrix().rows;

  DecoderConfig config = in_file([&] {
    // The first files of gpt-oss do not say that its YaRN is not truncated.
    Json fields = respelled(metadata, name != "gpt-oss");
    fields["model_type"] = architecture.model_type;
    fields["vocab_size"] = vocabulary;
    if (const auto bos = file.integer("tokenizer.ggml.bos_token_id"))
      fields["bos_token_id"] = static_cast<std::uint64_t>(*bos);
    architecture.respell({metadata, weights, fields});
    DecoderConfig read = read_decoder_config(ConfigFile(std::move(fields)));
    leave_out_further_layers(read, metadata.size("nextn_predict_layers", 0, 0));
    return read;
  });
  follow_converter(in_file([&] { return metadata.positive("rope.scaling.attn_factor", 1); }), weights,
                   config);
  return config;
}

}  // namespace tessera
