// GGUF's metadata is respelled as the config.json that it came from, and read by the same families. Where the
// metadata is silent, llama.cpp's rules apply.
#include <algorithm>
#include <type_traits>
#include <variant>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// The values whose keys begin with the architecture's name, without it.
ConfigFile architecture_metadata(const GgufFile& file, const std::string& architecture) {
  nlohmann::json fields = nlohmann::json::object();
  const auto as_json = []<class T>(const T& value) -> nlohmann::json {
    if constexpr (std::is_same_v<T, GgufFile::List>) {
      return nlohmann::json::array({nullptr});  // No getter takes a list, so its items do not matter.
    } else {
      return value;
    }
  };
  for (const auto& [key, value] : file.metadata()) {
    if (key.starts_with(architecture + "."))
      fields[key.substr(architecture.size() + 1)] = std::visit(as_json, value);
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
                           "rope.scaling.factor",
                           "rope.scaling.finetuned",
                           "rope.scaling.original_context_length",
                           "rope.scaling.type",
                           "tensor_data_layout",
                           "vocab_size"});
  if (!metadata.flag("attention.causal", true)) fail_unsupported("attention.causal false");
  if (architecture != "gemma3") metadata.refuse({"attention.sliding_window", "final_logit_softcapping"});
  return metadata;
}

nlohmann::json respelled(const ConfigFile& metadata) {
  const std::size_t width = metadata.size("embedding_length");
  const std::size_t heads = metadata.size("attention.head_count");
  const std::size_t head_width = metadata.size("attention.key_length", width / heads);
  for (const char* name : {"attention.value_length", "rope.dimension_count"}) {
    if (metadata.size(name, head_width) != head_width)
      fail_unsupported(fmt::format("{} unlike the keys' length", name));
  }
  const std::size_t context = metadata.size("context_length");
  const std::string scaling = metadata.text("rope.scaling.type", "linear");
  const nlohmann::json rope = {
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

void respell_gemma3(const ConfigFile& metadata, nlohmann::json& fields) {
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

// The family has said which modules there are.
void rename_modules(ModuleNames& names) {
  const auto if_used = [](const std::string& module, const char* name) { return module.empty() ? "" : name; };
  names = {.token_embeddings = "token_embd",
           .final_norm = "output_norm",
           .head = "output",
           .layers = "blk",
           .attention_norm = "attn_norm",
           .query_key_value = {"attn_q", "attn_k", "attn_v"},
           .query_norm = if_used(names.query_norm, "attn_q_norm"),
           .key_norm = if_used(names.key_norm, "attn_k_norm"),
           .attention_out = "attn_output",
           .attention_out_norm = if_used(names.attention_out_norm, "post_attention_norm"),
           .mlp_norm = "ffn_norm",
           .mlp_in = {"ffn_gate", "ffn_up"},
           .mlp_out = "ffn_down",
           .mlp_out_norm = if_used(names.mlp_out_norm, "post_ffw_norm")};
}

DecoderConfig read_metadata(const GgufFile& file, const std::string& architecture, std::size_t vocabulary) {
  const ConfigFile metadata = architecture_metadata(file, architecture);
  nlohmann::json fields = respelled(metadata);
  fields["model_type"] = architecture == "gemma3" ? "gemma3_text" : architecture;
  fields["vocab_size"] = vocabulary;
  if (const auto bos = file.integer("tokenizer.ggml.bos_token_id"))
    fields["bos_token_id"] = static_cast<std::uint64_t>(*bos);
  if (architecture == "gemma3") respell_gemma3(metadata, fields);
  return read_decoder_config(ConfigFile(std::move(fields)));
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
  rename_modules(config.names);
  config.biases = {.query_key_value = weights.contains("blk.0.attn_q.bias"),
                   .attention_out = weights.contains("blk.0.attn_output.bias"),
                   .mlp = weights.contains("blk.0.ffn_up.bias")};

  // The converter adds Gemma's 1 to its gains, reorders Llama's queries and keys, and stores the scaling of
  // Llama 3 as a divisor for each frequency.
  config.gain_offset = 0;
  config.rope.adjacent_pairs = architecture == "llama";
  if (architecture == "llama" && weights.contains("rope_freqs.weight")) {
    std::vector<float>& frequencies = config.rope.frequencies;
    const std::vector<float> divisors = weights.take("rope_freqs.weight", {frequencies.size()}).floats();
    std::ranges::transform(frequencies, divisors, frequencies.begin(), std::divides());
  }
  return config;
}

}  // namespace tessera
