#include "model/families/gguf_architectures.h"

#include <algorithm>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {

std::size_t size_in_layer(const ConfigFile& metadata, const char* key, std::size_t layer, std::size_t least) {
  const Json* list = metadata.find(key);
  if (list == nullptr || !list->is_array()) return metadata.size(key, {}, least);
  if (layer >= list->size()) fail("{} has no value for layer {}; convert the model again", key, layer);
  return ConfigFile(Json::object({{key, (*list)[layer]}})).size(key, {}, least);
}

std::size_t one_size(const GgufModel& model, const char* key) {
  const std::size_t layers = count_layers(ConfigFile(model.fields));
  std::size_t found = 0;
  for (std::size_t i = 0; i < layers; ++i) {
    const std::size_t size = size_in_layer(model.metadata, key, i, 0);
    if (size != 0 && found != 0 && size != found) fail_unsupported(fmt::format("a varying {}", key));
    found = std::max(found, size);
  }
  return std::max<std::size_t>(found, 1);
}

Json layer_types_by(const GgufModel& model, const char* key, std::size_t mark, const char* marked) {
  const std::size_t layers = count_layers(ConfigFile(model.fields));
  Json types = Json::array();
  for (std::size_t i = 0; i < layers; ++i)
    types.push_back(size_in_layer(model.metadata, key, i, 0) == mark ? marked : "full_attention");
  return types;
}

void copy_unless_zero(const GgufModel& model, const char* key, const char* field) {
  if (model.metadata.has(key) && *model.metadata.find(key) != 0)
    model.fields[field] = model.metadata.positive(key);
}

double rotary_share(const GgufModel& model) {
  const auto head_width = model.fields["head_dim"].get<std::size_t>();
  // A half more keeps the product with the width from being rounded down.
  const double turned = static_cast<double>(model.metadata.size("rope.dimension_count", head_width)) + 0.5;
  return std::min(turned / static_cast<double>(head_width), 1.0);
}

void respell_sigmoid_experts(const GgufModel& model) {
  const auto& [metadata, weights, fields] = model;
  constexpr int kSigmoid = 2;
  metadata.require("expert_gating_func", {kSigmoid});
  fields.update({{"first_k_dense_replace", metadata.size("leading_dense_block_count", 0, 0)},
                 {"n_shared_experts", metadata.size("expert_shared_count", 1)},
                 {"norm_topk_prob", metadata.flag("expert_weights_norm", false)},
                 {"num_nextn_predict_layers", 0},
                 {"routed_scaling_factor", 1},
                 {"n_group", 1},
                 {"topk_group", 1}});
  copy_unless_zero(model, "expert_weights_scale", "routed_scaling_factor");
  copy_unless_zero(model, "expert_group_count", "n_group");
  copy_unless_zero(model, "expert_group_used_count", "topk_group");
}

}  // namespace tessera
