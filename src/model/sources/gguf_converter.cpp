// How llama.cpp's converter changes tensors. The specs follow it, so that large tensors are read in place.
#include <cmath>
#include <functional>
#include <variant>

#include "base/error.h"
#include "base/words.h"
#include "model/sources/rearrange.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

struct ConvertedLayer {
  Weights& weights;
  std::string prefix;

  bool has(const std::string& name) const { return weights.contains(prefix + name); }

  void put(const std::string& name, Tensor tensor, std::string place) const {
    tensor.place = std::move(place);
    weights.replace(prefix + name, {[tensor] { return tensor; }});
  }

  void change(const std::string& name, const std::function<Tensor(const MatrixView&)>& how) const {
    const Tensor stored = weights.peek(prefix + name);
    put(name, how(stored.matrix()), stored.place);
  }
};

// Some scalings of RoPE are stored as a divisor for each frequency.
void divide_frequencies(Weights& weights, Rope& rope) {
  if (rope.frequencies.empty() || !weights.contains("rope_freqs.weight")) return;
  const WeightMatrix divisors = weights.read("rope_freqs.weight", {rope.frequencies.size()});
  for (std::size_t pair = 0; pair < rope.frequencies.size(); ++pair)
    rope.frequencies[pair] /= static_cast<float>(divisors.view().at(0, pair));
  weights.leave_out("rope_freqs.");
}

void follow_attention(std::string_view family, const ConvertedLayer& layer, AttentionSpec& spec) {
  const bool is_gemma4 = family == "gemma4_text";
  spec.keys_as_values = is_gemma4 && spec.window == 0 && !layer.has("attn_v.weight");
  spec.fused_by_head = false;
  spec.rope.adjacent_pairs = has_word("granitemoehybrid llama ministral3 mixtral nemotron_h smollm3", family);
  if (spec.rope.adjacent_pairs || (is_gemma4 && spec.window == 0))
    divide_frequencies(layer.weights, spec.rope);
  if (!spec.rope.long_frequencies.empty()) layer.weights.leave_out("rope_factors_");
}

// Qwen3-Next's heads keep their order. Newer files split the larger of its two fused modules, and the other
// is split here.
void follow_qwen3_next(const ConvertedLayer& layer, std::size_t width, DeltaRuleSpec& spec) {
  layer.change("ssm_a", as_a_log);
  if (layer.has("ssm_in.weight")) return;
  spec.fused_by_head = false;
  const std::string name = layer.prefix + "ssm_ba.weight";
  const WeightMatrix both = regrouped(layer.weights.read(name, {2 * spec.value_heads, width}),
                                      {2, spec.key_heads, spec.value_heads / spec.key_heads});
  const auto half = [&](std::size_t i) {
    return stacked({both.view().row_range(i * spec.value_heads, spec.value_heads)});
  };
  layer.put("ssm_beta.weight", half(0), name + ", its first half");
  layer.put("ssm_alpha.weight", half(1), name + ", its second half");
  layer.weights.leave_out(name);
}

void follow_mixer(const DecoderConfig& config, const ConvertedLayer& layer, MixerSpec& mixer) {
  if (auto* attention = std::get_if<AttentionSpec>(&mixer))
    follow_attention(config.family, layer, *attention);
  if (auto* delta = std::get_if<DeltaRuleSpec>(&mixer)) {
    delta->as_in_gguf = !delta->fused_by_head;
    if (delta->fused_by_head) follow_qwen3_next(layer, config.width, *delta);
  }
  if (std::holds_alternative<Mamba2Spec>(mixer)) {
    layer.change("ssm_a", as_a_log);
    layer.change("ssm_norm.weight",
                 [](const MatrixView& by_group) { return mapped(by_group, std::identity()); });
  }
}

}  // namespace

Tensor as_a_log(const MatrixView& rates) {
  return mapped(rates, [](float rate) { return std::log(-rate); });
}

void split_shared_mlp(LayerSpec& layer) {
  auto* dense = std::get_if<DenseSpec>(&layer.feed_forward);
  if (auto* experts = std::get_if<ExpertsSpec>(&layer.feed_forward); experts != nullptr && experts->shared)
    dense = &*experts->shared;
  if (dense != nullptr && dense->module == "shared_mlp") dense->in = {"gate_proj", "up_proj"};
}

void follow_converter(double rope_magnitude, Weights& weights, DecoderConfig& config) {
  config.style.gain_offset = 0;  // it has added the 1
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    LayerSpec& layer = config.layers[i];
    follow_mixer(config, {weights, fmt::format("blk.{}.", i)}, layer.mixer);
    std::visit(
        [&](auto& mixer) {
          if constexpr (requires { mixer.rope; }) mixer.rope.magnitude *= static_cast<float>(rope_magnitude);
        },
        layer.mixer);
    split_shared_mlp(layer);
    if (auto* experts = std::get_if<ExpertsSpec>(&layer.feed_forward)) experts->interleaved = false;
  }
  weights.spell_as_gguf(gguf_spelling(config));
  if (config.fit_to_weights != nullptr) config.fit_to_weights(config, weights);
}

}  // namespace tessera
