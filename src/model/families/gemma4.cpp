#include <cmath>

#include "base/error.h"
#include "base/parse_number.h"
#include "model/families/families.h"

namespace tessera {
namespace {

// The fields as they are for one layer. Those that see the whole context have wider heads.
ConfigFile gemma4_layer_fields(const ConfigFile& file, std::size_t layer, bool slides) {
  Json fields = file.json();
  if (fields.contains("per_layer_config")) {
    const ConfigFile all = file.section("per_layer_config");
    for (const auto& item : all.json().items()) {
      const ConfigFile own = all.section(item.key());
      own.refuse_all_but({"head_dim", "num_key_value_heads"});
      const std::optional<std::size_t> number = parse_number<std::size_t>(item.key());
      if (!number) fail_unsupported(fmt::format("\"{}\" in per_layer_config", item.key()));
      if (number == layer) fields.update(own.json());
    }
  } else if (!slides) {
    fields["head_dim"] = file.size("global_head_dim", 512);
    if (file.flag("attention_k_eq_v", false) && file.has("num_global_key_value_heads"))
      fields["num_key_value_heads"] = file.size("num_global_key_value_heads");
  }
  return ConfigFile(fields);
}

AttentionSpec gemma4_attention(const ConfigFile& file, bool slides) {
  AttentionSpec attention = with_head_norms(read_attention(file));
  attention.bias = attention.out_bias = file.flag("attention_bias", false);
  attention.divisor = 1;
  attention.window = slides ? file.size("sliding_window", 512) : 0;
  attention.norm_values = true;
  attention.keys_as_values = !slides && file.flag("attention_k_eq_v", false);
  return attention;
}

// The last layers use the keys and values of the last earlier layer of their kind.
void share_keys_values(std::size_t first, DecoderConfig& config) {
  for (std::size_t i = first; i < config.layers.size(); ++i) {
    AttentionSpec& own = config.layers[i].attention();
    std::size_t source = first;
    while (source != 0 && config.layers[source - 1].attention().window != own.window) --source;
    if (source-- == 0)
      fail("layer {} has no earlier layer to share keys with; correct num_kv_shared_layers", i);
    AttentionSpec& earlier = config.layers[source].attention();
    if (earlier.head_width != own.head_width || earlier.key_value_heads != own.key_value_heads)
      fail("layers {} and {} share keys of different sizes; correct per_layer_config", source, i);
    own.shared_by = earlier.shared_by = source;
    own.queries_only = true;
    for (const char* unused : {"k_proj", "v_proj", "k_norm"})
      config.names.left_out.push_back(fmt::format("layers.{}.self_attn.{}.", i, unused));
  }
}

// The dense MLP is a shared expert. It and the others each have norms of their own.
void add_gemma4_experts(const ConfigFile& file, LayerSpec& layer) {
  ExpertsSpec experts = read_experts(
      file.with_defaults({{"num_experts_per_tok", file.size("top_k_experts")}}), "moe_intermediate_size");
  experts.router = {
      .module = "router.proj", .expert_scales = "router.per_expert_scale", .input_gain = "router.scale"};
  experts.expert.module = "experts";
  experts.expert.activation = layer.dense().activation;
  experts.around_experts = {"pre_feedforward_layernorm_2", "post_feedforward_layernorm_2"};
  experts.shared = layer.dense();
  experts.around_shared = {"pre_feedforward_layernorm", "post_feedforward_layernorm_1"};
  layer.around_feed_forward.norm.clear();
  layer.feed_forward = experts;
}

}  // namespace

DecoderConfig gemma4_config(const ConfigFile& given) {
  const Json usual_rope = {
      {"full_attention", {{"rope_type", "proportional"}, {"partial_rotary_factor", 0.25}}}};
  const ConfigFile file = given.with_defaults({{"max_position_embeddings", 131072},
                                               {"num_key_value_heads", 4},
                                               {"head_dim", 256},
                                               {"hidden_size_per_layer_input", 256},
                                               {"tie_word_embeddings", true},
                                               {"rope_parameters", usual_rope}});
  file.refuse({"attn_logit_softcapping", "partial_rotary_factor", "rope_scaling", "rope_theta"});
  const DenseSpec dense{.width = file.size("intermediate_size"),
                        .activation = file.activation("hidden_activation", "gelu_pytorch_tanh")};
  DecoderConfig config = with_gemma_norms_and_scales(file, llama_like(file, {}, dense));
  const std::size_t layers = config.layers.size();
  const std::size_t unshared = layers - std::min(layers, file.size("num_kv_shared_layers", 0, 0));
  const std::size_t input_width = file.size("hidden_size_per_layer_input", 0, 0);
  if (input_width != 0) file.require("vocab_size_per_layer_input", {config.vocabulary});

  std::vector<bool> slides =
      layers_of_type(file, "sliding_attention", [](std::size_t layer) { return layer % 6 != 5; });
  slides.back() = false;  // whatever the config says, as in transformers
  for (std::size_t i = 0; i < layers; ++i) {
    LayerSpec& layer = config.layers[i];
    layer.mixer = gemma4_attention(gemma4_layer_fields(file, i, slides[i]), slides[i]);
    if (i >= unshared && file.flag("use_double_wide_mlp", false)) layer.dense().width *= 2;
    if (file.flag("enable_moe_block", false)) add_gemma4_experts(file, layer);
    if (input_width != 0)
      layer.layer_input = LayerInputSpec{i, layers, config.vocabulary, input_width, dense.activation};
    layer.gain = "layer_scalar";
  }
  share_keys_values(unshared, config);
  read_rope_by_layer_type(file, 1e6, 1e4, config);
  return config;
}

}  // namespace tessera
