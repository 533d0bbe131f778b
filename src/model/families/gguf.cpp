// GGUF's metadata is respelled as the config.json that it came from, and read by the same families. Where the
// metadata is silent, llama.cpp's rules apply.
#include <algorithm>
#include <map>
#include <type_traits>
#include <variant>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// The values whose keys begin with the architecture's name, without it.
ConfigFile architecture_metadata(const GgufFile& file, const std::string& architecture) {
  Json fields = Json::object();
  const auto as_json = []<class T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, GgufFile::List>) {
      return Json::array({nullptr});  // No getter takes a list, so its items do not matter.
    } else {
      return value;
    }
  };
  for (const auto& [key, value] : file.metadata()) {
    if (key.starts_with(architecture + "."))
      fields[key.substr(architecture.size() + 1)] = std::visit(as_json, value);
  }
  // llama.cpp does not read these for the architectures here, or they do not touch the logits.
  for (const char* key : {"attention.layer_norm_epsilon", "pooling_type", "rope.scaling.yarn_attn_factor",
                          "rope.scaling.yarn_beta_fast", "rope.scaling.yarn_beta_slow",
                          "rope.scaling.yarn_ext_factor", "rope.scaling.yarn_truncate"}) {
    fields.erase(key);
  }
  ConfigFile metadata(std::move(fields));
  metadata.refuse_all_but({"attention.causal",
                           "attention.head_count",
                           "attention.head_count_kv",
                           "attention.key_length",
                           "attention.layer_norm_rms_epsilon",
                           "attention.sliding_window",
                           "attention.sliding_window_pattern",
                           "attention.value_length",
                           "block_count",
                           "context_length",
                           "embedding_length",
                           "feed_forward_length",
                           "final_logit_softcapping",
                           "rope.dimension_count",
                           "rope.freq_base",
                           "rope.freq_base_swa",
                           "rope.scale_linear",
                           "rope.scaling.attn_factor",
                           "rope.scaling.factor",
                           "rope.scaling.finetuned",
                           "rope.scaling.original_context_length",
                           "rope.scaling.type",
                           "tensor_data_layout",
                           "vocab_size"});
  if (!metadata.flag("attention.causal", true)) fail_unsupported("attention.causal false");
  return metadata;
}

Json respelled(const ConfigFile& metadata) {
  const std::size_t width = metadata.size("embedding_length");
  const std::size_t heads = metadata.size("attention.head_count");
  const std::size_t head_width = metadata.size("attention.key_length", width / heads);
  for (const char* name : {"attention.value_length", "rope.dimension_count"}) {
    if (metadata.size(name, head_width) != head_width)
      fail_unsupported(fmt::format("{} unlike the keys' length", name));
  }
  const std::size_t context = metadata.size("context_length");
  const std::string scaling = metadata.text("rope.scaling.type", "linear");
  const Json rope = {
      {"rope_type", scaling == "none" ? "default" : scaling},
      {"factor", metadata.positive("rope.scaling.factor", metadata.positive("rope.scale_linear", 1))},
      {"original_max_position_embeddings", metadata.size("rope.scaling.original_context_length", context)}};
  return {{"max_position_embeddings", context},
          {"hidden_size", width},
          {"num_hidden_layers", metadata.size("block_count")},
          {"intermediate_size", metadata.size("feed_forward_length")},
          {"num_attention_heads", heads},
          {"num_key_value_heads", metadata.size("attention.head_count_kv", heads)},
          {"head_dim", head_width},
          {"rms_norm_eps", metadata.fraction("attention.layer_norm_rms_epsilon")},
          {"rope_theta", metadata.positive("rope.freq_base", 10000)},
          {"rope_scaling", rope},
          {"tie_word_embeddings", true}};
}

void respell_gemma3(const ConfigFile& metadata, Json& fields) {
  const std::size_t window = metadata.size("attention.sliding_window", 0, 0);
  fields["sliding_window"] = window;
  fields["sliding_window_pattern"] = window == 0 ? 1 : metadata.size("attention.sliding_window_pattern", 6);
  fields["rope_local_base_freq"] = metadata.positive("rope.freq_base_swa", 10000);
  if (metadata.has("final_logit_softcapping") && *metadata.find("final_logit_softcapping") != 0) {
    fields["final_logit_softcapping"] = metadata.positive("final_logit_softcapping");
  }
  // The file does not hold this. Only the model of 27B, known by its 62 layers, does not use the head's
  // width.
  fields["query_pre_attn_scalar"] = fields["head_dim"];
  if (fields["num_hidden_layers"] == 62) {
    fields["query_pre_attn_scalar"] =
        metadata.size("embedding_length") / metadata.size("attention.head_count");
  }
}

// What GGUF calls a tensor of transformers.
std::string gguf_name(std::string_view name, bool has_four_norms) {
  static const std::map<std::string_view, std::string_view> kModules = {
      {"embed_tokens", "token_embd"},
      {"norm", "output_norm"},
      {"lm_head", "output"},
      {"input_layernorm", "attn_norm"},
      {"self_attn.q_proj", "attn_q"},
      {"self_attn.k_proj", "attn_k"},
      {"self_attn.v_proj", "attn_v"},
      {"self_attn.q_norm", "attn_q_norm"},
      {"self_attn.k_norm", "attn_k_norm"},
      {"self_attn.o_proj", "attn_output"},
      {"post_attention_layernorm", "post_attention_norm"},
      {"pre_feedforward_layernorm", "ffn_norm"},
      {"mlp.gate_proj", "ffn_gate"},
      {"mlp.up_proj", "ffn_up"},
      {"mlp.down_proj", "ffn_down"},
      {"post_feedforward_layernorm", "post_ffw_norm"}};
  std::string layer;
  if (name.starts_with("layers.")) {
    const std::size_t end = name.find('.', 7) + 1;
    layer = fmt::format("blk.{}", name.substr(7, end - 7));
    name.remove_prefix(end);
  }
  std::string_view module = name.substr(0, name.rfind('.'));
  const std::string_view ending = name.substr(module.size());
  if (module == "post_attention_layernorm" && !has_four_norms) module = "pre_feedforward_layernorm";
  return fmt::format("{}{}{}", layer, kModules.contains(module) ? kModules.at(module) : module, ending);
}

DecoderConfig read_metadata(const GgufFile& file, const std::string& architecture, std::size_t vocabulary) {
  const ConfigFile metadata = architecture_metadata(file, architecture);
  Json fields = respelled(metadata);
  fields["model_type"] = architecture == "gemma3" ? "gemma3_text" : architecture;
  fields["vocab_size"] = vocabulary;
  if (const auto bos = file.integer("tokenizer.ggml.bos_token_id"))
    fields["bos_token_id"] = static_cast<std::uint64_t>(*bos);
  if (architecture == "gemma3") respell_gemma3(metadata, fields);
  DecoderConfig config = read_decoder_config(ConfigFile(std::move(fields)));
  for (LayerSpec& layer : config.layers)
    layer.attention().rope.magnitude *= static_cast<float>(metadata.positive("rope.scaling.attn_factor", 1));
  return config;
}

std::string architecture_of(const GgufFile& file) {
  if (file.text("general.type") == "adapter") fail("this is an adapter; merge it with llama-export-lora");
  std::string architecture(file.text("general.architecture").value_or(""));
  for (const char* known : {"llama", "qwen2", "qwen3", "gemma3"}) {
    if (architecture == known) return architecture;
  }
  fail_unsupported(fmt::format("the GGUF architecture \"{}\"", architecture));
}

}  // namespace

DecoderConfig gguf_config(const GgufFile& file, Weights& weights) {
  const std::string architecture = with_place(file.name(), [&] { return architecture_of(file); });
  const std::size_t vocabulary = weights.peek("token_embd.weight").matrix().rows;
  DecoderConfig config =
      with_place(file.name(), [&] { return read_metadata(file, architecture, vocabulary); });
  weights.spell_as_gguf(
      [four = architecture == "gemma3"](std::string_view name) { return gguf_name(name, four); });

  // The converter adds Gemma's 1 to its gains, reorders Llama's queries and keys, and stores the scaling of
  // Llama 3 as a divisor for each frequency.
  config.style.gain_offset = 0;
  if (architecture != "llama") return config;
  for (LayerSpec& layer : config.layers) {
    Rope& rope = layer.attention().rope;
    rope.adjacent_pairs = true;
    if (!weights.contains("rope_freqs.weight")) continue;
    const WeightMatrix divisors = weights.take("rope_freqs.weight", {rope.frequencies.size()});
    for (std::size_t i = 0; i < rope.frequencies.size(); ++i)
      rope.frequencies[i] /= static_cast<float>(divisors.view().at(0, i));
  }
  return config;
}

}  // namespace tessera
