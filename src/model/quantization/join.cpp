#include <algorithm>
#include <memory>

#include "base/error.h"
#include "model/quantization/packings.h"

namespace tessera {
namespace {

void drop_activation_scales(ArrayIndex& tensors, Quantization& quantization) {
  const auto drop = [&](const char* what, std::initializer_list<std::string_view> endings) {
    const auto is_one = [&](const auto& tensor) {
      return std::ranges::any_of(endings, [&](std::string_view end) { return tensor.first.ends_with(end); });
    };
    if (std::erase_if(tensors, is_one) != 0) quantization.also_quantizes.insert(what);
  };
  drop("kv_cache", {".k_scale", ".v_scale", ".kv_scale", ".k_zero_point", ".v_zero_point", ".k_bias",
                    ".v_bias", ".k_proj.output_scale", ".v_proj.output_scale"});
  drop("activations", {".input_scale", "proj_input_scale", ".input_scale_ub", ".input_global_scale",
                       ".input_zero_point", ".output_scale", ".output_zero_point", ".activation_scale",
                       "proj_activation_scale", ".q_scale", ".q_zero_point", ".prob_scale"});
}

std::set<std::string> stems_of(const Layout& layout, const ArrayIndex& tensors) {
  std::set<std::string> stems;
  for (const auto& tensor : tensors) {
    for (const std::string_view marker : layout.markers) {
      if (!tensor.first.ends_with(marker)) continue;
      const std::string stem = tensor.first.substr(0, tensor.first.size() - marker.size());
      const auto is_there = [&](std::string_view ending) {
        return tensors.contains(stem + std::string(ending));
      };
      if (std::ranges::any_of(layout.codes, is_there)) stems.insert(stem);
    }
  }
  return stems;
}

WeightTensors extract(const Layout& layout, const std::string& stem, ArrayIndex& tensors) {
  WeightTensors own{stem};
  for (const auto* endings : {&layout.markers, &layout.codes, &layout.others}) {
    for (const std::string_view ending : *endings) {
      if (auto found = tensors.extract(stem + std::string(ending)))
        own.by_ending.emplace(ending, std::move(found.mapped()));
    }
  }
  return own;
}

}  // namespace

Tensor WeightTensors::get(std::string_view ending) const {
  const auto found = by_ending.find(ending);
  if (found == by_ending.end()) {
    fail("{}: has no {}{} beside it; {}", by_ending.begin()->second().place, stem, ending, kFetchAgain);
  }
  Tensor tensor = found->second();
  if (tensor.count() == 0) fail("{}: is empty; {}", tensor.place, kFetchAgain);
  return tensor;
}

void join_quantized(ArrayIndex& tensors, Quantization& quantization) {
  if (quantization.packing == Packing::none) return;
  drop_activation_scales(tensors, quantization);
  const auto shared = std::make_shared<const Quantization>(quantization);
  bool has_joined = false;
  for (const Layout& layout : weight_layouts()) {
    if (layout.packing != quantization.packing) continue;
    for (const std::string& stem : stems_of(layout, tensors)) {
      const auto own = std::make_shared<const WeightTensors>(extract(layout, stem, tensors));
      if (own->by_ending.empty()) continue;  // they were parts of another weight
      const std::string name = stem + std::string(layout.result);
      if (!tensors.emplace(name, [own, shared, join = layout.join] { return join(*own, *shared); }).second)
        fail("has {} both plain and quantized; {}", name, kFetchAgain);
      has_joined = true;
    }
  }
  // transformers would quantize such weights as it loads them, or find no scales.
  if (!has_joined && !quantization.formats.empty()) {
    fail("its quantization_config says {}, but no weight is stored so; if they are plain, remove that field",
         quantization.method);
  }
}

}  // namespace tessera
