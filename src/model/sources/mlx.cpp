// What mlx-lm changes when it converts a checkpoint, whether or not it quantizes it.
#include <utility>
#include <variant>

#include "base/error.h"
#include "model/config_file.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

// Experts are always stacked, and a stack is named as a module is.
std::string from_mlx_name(std::string name, const ModuleNames& names) {
  const auto replace = [&](std::string_view old, std::string_view now) {
    const std::size_t at = name.find(old);
    if (at != name.npos) name.replace(at, old.size(), now);
  };
  if (name.starts_with("h.")) replace("h", names.layers);  // GPT-NeoX's
  replace(".experts.switch_glu.", ".experts.");
  replace(".switch_mlp.", ".experts.");
  replace(".experts.fc1.", ".experts.up_proj.");
  replace(".experts.fc2.", ".experts.down_proj.");
  for (const std::string stack : {".experts.gate_proj", ".experts.up_proj", ".experts.down_proj"}) {
    replace(stack + ".weight", stack);
    replace(stack + ".bias", stack + "_bias");
  }
  return name;
}

bool has_taps_first(const Tensor& weight) {
  return weight.shape.size() == 3 && weight.shape[1] != 1 && weight.shape[2] == 1;
}

}  // namespace

void undo_mlx_conversion(ArrayIndex& tensors, DecoderConfig& config) {
  ArrayIndex renamed;
  for (auto& [name, get] : tensors) {
    if (name.ends_with(".self_attn.embed_q.weight"))
      fail_unsupported(fmt::format("{}, MLX's own form of kv_b_proj,", name));
    const bool is_convolution = name.ends_with(".conv1d.weight") || name.ends_with(".conv.conv.weight");
    if (is_convolution && name.starts_with("layers.") && has_taps_first(get())) {
      get = [stored = std::move(get)] {
        Tensor weight = stored();
        std::swap(weight.shape[1], weight.shape[2]);
        return weight;
      };
      // Of the families with convolutions, Qwen's store their gains less 1. MLX adds it, and knows by this
      // shape.
      config.style.gain_offset = 0;
    }
    // Granite's fused matrix is split where it has no experts.
    if (name == "layers.0.mlp.gate_proj.weight") {
      for (LayerSpec& layer : config.layers) {
        auto* dense = std::get_if<DenseSpec>(&layer.feed_forward);
        if (dense != nullptr && dense->module == "shared_mlp")
          *dense = {.width = dense->width, .activation = dense->activation};
      }
    }
    if (!renamed.emplace(from_mlx_name(name, config.names), std::move(get)).second)
      fail("has the weight {} twice; {}", name, kFetchAgain);
  }
  tensors = std::move(renamed);
}

}  // namespace tessera
