#include "model/sources/common_layout.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

#include "base/error.h"
#include "model/sources/rearrange.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

using MatrixChange = std::function<WeightMatrix(const WeightMatrix&)>;

void change_matrix(CommonTensor& tensor, MatrixChange change) {
  tensor.get = [get = tensor.get, change = std::move(change)] { return change(get()); };
}

WeightMatrix with_update_merged(const CommonTensor& tensor) {
  const WeightMatrix matrix = tensor.get();
  return tensor.update ? WeightMatrix(tensor.update->merged_into(matrix.view())) : matrix;
}

// The tensors of one layer. Those that it lacks are passed over.
class LayerTensors {
 public:
  LayerTensors(CommonTensors& all, std::size_t layer) : all_(all), prefix_(fmt::format("blk.{}.", layer)) {}

  bool has(const std::string& name) const { return all_.contains(prefix_ + name); }

  WeightMatrix get(const std::string& name) const { return all_.at(prefix_ + name).get(); }

  CommonTensor remove(const std::string& name) { return std::move(all_.extract(prefix_ + name).mapped()); }

  void add(const std::string& name, CommonTensor tensor) { all_[prefix_ + name] = std::move(tensor); }

  void add(const std::string& name, const WeightMatrix& matrix) {
    add(name, {[matrix] { return matrix; }, matrix.bytes()});
  }

  void change(const std::string& name, MatrixChange how) {
    if (has(name)) change_matrix(all_.at(prefix_ + name), std::move(how));
  }

  void regroup_rows(const std::string& name, const Regrouping& how) {
    change(name, [how](const WeightMatrix& matrix) { return regrouped(matrix, how); });
  }

  void regroup_columns(const std::string& name, const Regrouping& how) {
    change(name,
           [how](const WeightMatrix& matrix) { return regrouped(matrix.transposed(), how).transposed(); });
  }

  void regroup_outputs(const std::string& module, const Regrouping& how) {
    regroup_rows(module + ".weight", how);
    regroup_columns(module + ".bias", how);
  }

  // The first module gets `rows` rows, and the second the rest.
  void split(const std::string& fused, const std::string& first, std::size_t rows,
             const std::string& second) {
    if (!has(fused + ".weight")) return;
    const WeightMatrix matrix = with_update_merged(remove(fused + ".weight"));
    add(first + ".weight", matrix.rows(0, rows));
    add(second + ".weight", matrix.rows(rows, matrix.view().rows - rows));
  }

  using Join = std::function<std::vector<MatrixView>(const MatrixView& first, const MatrixView& second)>;

  void join(const std::string& first, const std::string& second, const std::string& fused, Join runs_of) {
    if (!has(first + ".weight")) return;
    const CommonTensor one = remove(first + ".weight");
    const CommonTensor other = remove(second + ".weight");
    const auto get = [one, other, runs_of = std::move(runs_of)] {
      return WeightMatrix(stacked(runs_of(one.get().view(), other.get().view())));
    };
    add(fused + ".weight", {get, one.bytes + other.bytes});
  }

 private:
  CommonTensors& all_;
  std::string prefix_;
};

// `count` rows from `first` on, with `step` from each to the next.
WeightMatrix rows_by_step(const WeightMatrix& matrix, std::size_t first, std::size_t count,
                          std::size_t step) {
  MatrixView view = matrix.view().row_range(first, count);
  view.row_stride *= step;
  return matrix.with_view(view);
}

// Gives each expert its own tensor of a stack, or two where that fuses the gates with the values.
void unstack(const ExpertsSpec& spec, const std::string& module, const std::string& ending, bool transposes,
             LayerTensors& layer) {
  const CommonTensor stack = layer.remove(module + ending);
  const WeightMatrix all = stack.get();
  const std::size_t rows = all.view().rows / spec.count;
  for (std::size_t i = 0; i < spec.count; ++i) {
    WeightMatrix own = transposes ? all.rows(i * rows, rows).transposed() : all.rows(i * rows, rows);
    // Quantized values can only be read side by side.
    if (transposes && spec.interleaved && is_quantized(own.view().type))
      own = WeightMatrix(stacked({own.view()}));
    const auto add = [&](std::string_view name, std::size_t first, std::size_t count, std::size_t step) {
      const WeightMatrix outputs = rows_by_step(own, first, count, step);
      CommonTensor tensor{[matrix = ending == ".bias" ? outputs.transposed() : outputs] { return matrix; },
                          stack.bytes * count / own.view().rows / spec.count};
      if (stack.update) tensor.update = stack.update->of_expert(i, spec.count).of_outputs(first, count, step);
      layer.add(fmt::format("{}.{}{}", name, i, ending), std::move(tensor));
    };
    if (module != "ffn_gate_up_exps") {
      add(module, 0, own.view().rows, 1);
      continue;
    }
    const std::size_t half = spec.expert.width;
    const std::size_t step = spec.interleaved ? 2 : 1;
    add("ffn_gate_exps", 0, half, step);
    add("ffn_up_exps", spec.interleaved ? 1 : half, half, step);
  }
}

void unstack_experts(const ExpertsSpec& spec, std::size_t width, LayerTensors& layer) {
  const std::string fused = "ffn_gate_up_exps.weight";
  const bool inputs_first = layer.has(fused) && has_inputs_first(spec, width, layer.get(fused).view(),
                                                                 layer.get("ffn_down_exps.weight").view());
  for (const std::string module : {"ffn_gate_up_exps", "ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"}) {
    if (layer.has(module + ".weight")) unstack(spec, module, ".weight", inputs_first, layer);
    if (layer.has(module + ".bias")) unstack(spec, module, ".bias", /*transposes=*/true, layer);
  }
}

void split_feed_forward(LayerSpec& spec, std::size_t width, LayerTensors& layer) {
  if (const auto* dense = std::get_if<DenseSpec>(&spec.feed_forward))
    layer.split("ffn_gate_up", "ffn_gate", dense->width, "ffn_up");
  if (const auto* experts = std::get_if<ExpertsSpec>(&spec.feed_forward)) {
    if (experts->shared)
      layer.split("ffn_gate_up_shexp", "ffn_gate_shexp", experts->shared->width, "ffn_up_shexp");
    unstack_experts(*experts, width, layer);
  }
  split_shared_mlp(spec);
}

void restore_attention(AttentionSpec& spec, bool is_neox, LayerTensors& layer) {
  if (std::exchange(spec.rope.adjacent_pairs, false)) {
    for (const char* module : {"attn_q", "attn_k"}) layer.regroup_outputs(module, {2, spec.head_width / 2});
  }
  spec.fused_by_head = is_neox;
  if (is_neox) layer.regroup_outputs("attn_qkv", {spec.heads, 3, spec.head_width});
}

void restore_latent_attention(const LatentAttentionSpec& spec, LayerTensors& layer) {
  layer.join("attn_k_b", "attn_v_b", "attn_kv_b", [spec](const MatrixView& keys, const MatrixView& values) {
    std::vector<MatrixView> runs;
    for (std::size_t head = 0; head < spec.heads; ++head) {
      runs.push_back(keys.row_range(head * spec.key_value_rank, spec.key_value_rank).transposed());
      runs.push_back(values.row_range(head * spec.value_width, spec.value_width));
    }
    return runs;
  });
}

// Qwen3-Next's two modules give all that belongs to each head of keys in turn.
void fuse_by_head(DeltaRuleSpec& spec, LayerTensors& layer) {
  const auto by_head = [heads = spec.key_heads](const std::vector<MatrixView>& modules) {
    std::vector<MatrixView> runs;
    for (std::size_t head = 0; head < heads; ++head) {
      for (const MatrixView& rows : modules)
        runs.push_back(rows.row_range(head * rows.rows / heads, rows.rows / heads));
    }
    return runs;
  };
  const std::size_t keys = spec.key_heads * spec.key_width;
  layer.join("attn_qkv", "attn_gate", "ssm_in", [=](const MatrixView& all, const MatrixView& gates) {
    return by_head(
        {all.row_range(0, keys), all.row_range(keys, keys), all.row_range(2 * keys, gates.rows), gates});
  });
  layer.join("ssm_beta", "ssm_alpha", "ssm_ba", [=](const MatrixView& rates, const MatrixView& decays) {
    return by_head({rates, decays});
  });
  spec.fused_by_head = true;
}

void restore_value_heads(DeltaRuleSpec& spec, LayerTensors& layer) {
  const Regrouping heads{spec.key_heads, spec.value_heads / spec.key_heads};
  const Regrouping values{heads.outer, heads.inner, spec.value_width};
  const Regrouping channels{heads.outer, heads.inner, spec.value_width, 2 * spec.key_heads * spec.key_width};
  layer.regroup_rows("attn_qkv.weight", channels);
  layer.regroup_rows("ssm_conv1d.weight", channels);
  layer.regroup_rows("attn_gate.weight", values);
  layer.regroup_columns("ssm_out.weight", values);
  for (const char* name : {"ssm_alpha.weight", "ssm_beta.weight"}) layer.regroup_rows(name, heads);
  for (const char* name : {"ssm_a", "ssm_dt.bias"}) layer.regroup_columns(name, heads);
  layer.change("ssm_a", [](const WeightMatrix& rates) { return WeightMatrix(as_a_log(rates.view())); });
  spec.as_in_gguf = false;
}

void arrange_gguf_mixer(MixerSpec& mixer, std::string_view family, bool as_in_transformers,
                        LayerTensors& layer) {
  auto* delta = std::get_if<DeltaRuleSpec>(&mixer);
  if (delta != nullptr) {
    const std::size_t channels =
        2 * delta->key_heads * delta->key_width + delta->value_heads * delta->value_width;
    layer.split("attn_qkv_gate", "attn_qkv", channels, "attn_gate");
    layer.split("ssm_beta_alpha", "ssm_beta", delta->value_heads, "ssm_alpha");
  }
  if (!as_in_transformers) return;
  if (delta != nullptr) delta->as_in_gguf ? restore_value_heads(*delta, layer) : fuse_by_head(*delta, layer);
  if (auto* attention = std::get_if<AttentionSpec>(&mixer))
    restore_attention(*attention, family == "gpt_neox", layer);
  if (const auto* latent = std::get_if<LatentAttentionSpec>(&mixer)) restore_latent_attention(*latent, layer);
}

// Gains get their 1, and GPT-2's matrices their outputs first.
CommonTensor common_tensor(const Weights& weights, const std::string& stored, const std::string& name,
                           const ModuleStyle& style) {
  Tensor tensor = weights.stored(stored);
  if (!is_quantized(tensor.type) && tensor.strides.empty()) std::erase(tensor.shape, 1);
  WeightMatrix matrix(std::move(tensor));
  CommonTensor common{[matrix] { return matrix; }, matrix.bytes(), weights.update_of(stored)};
  if (common.update) common.bytes += common.update->bytes();
  if (style.gain_offset != 0 && name.ends_with("norm.weight") && !name.ends_with("ssm_norm.weight")) {
    change_matrix(common, [offset = style.gain_offset](const WeightMatrix& gains) {
      return WeightMatrix(mapped(gains.view(), [=](float gain) { return gain + offset; }));
    });
  }
  if (style.inputs_first && name.starts_with("blk.") && matrix.view().rows > 1)
    change_matrix(common, &WeightMatrix::transposed);
  return common;
}

}  // namespace

CommonTensors in_common_layout(const Weights& weights, const std::vector<std::string>& names,
                               bool as_in_transformers, DecoderConfig& config) {
  CommonTensors tensors;
  const Weights::Spelling spelling = gguf_spelling(config);
  for (const std::string& stored : names) {
    const std::string name = weights.is_gguf() ? stored : spelling(stored);
    tensors[name] = common_tensor(weights, stored, name, config.style);
  }
  config.style.gain_offset = 0;
  config.style.inputs_first = false;
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    LayerTensors layer(tensors, i);
    split_feed_forward(config.layers[i], config.width, layer);
    if (weights.is_gguf())
      arrange_gguf_mixer(config.layers[i].mixer, config.family, as_in_transformers, layer);
  }
  return tensors;
}

}  // namespace tessera
