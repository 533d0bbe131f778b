// All that tells one decoder-only model from another. A file in families/ fills it in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/layer.h"

namespace tessera {

// The modules outside the layers.
struct ModuleNames {
  std::string trunk =
      "model.";  // begins every name but the head's, unless the model was saved without its head
  std::string token_embeddings = "embed_tokens";
  std::string position_embeddings;  // empty for none
  std::string layers = "layers";    // a layer's modules follow "LAYERS.0.", "LAYERS.1." and so on
  std::string final_norm = "norm";
  std::string head = "lm_head";
  std::vector<std::string> left_out;  // how the names start of what scoring does not need in the layers
};

struct DecoderConfig {
  std::size_t vocabulary = 0;
  std::size_t positions = 0;
  std::size_t max_default_window = 4096;  // the limit of a long-context model would take hours on a CPU
  std::size_t width = 0;
  float embedding_scale = 1;
  std::vector<LayerSpec> layers;
  bool tied_head = false;
  float logit_scale = 1;
  float logit_softcap = 0;  // 0 for none
  std::optional<std::uint32_t> bos_token;
  ModuleNames names;
  ModuleStyle style;
  std::vector<std::string> also_quantizes;  // as in ModelInfo

  // Settles what the config file leaves open.
  void (*fit_to_weights)(DecoderConfig& config, const Weights& weights) = nullptr;

  std::string family;  // the model_type of its text model
};

}  // namespace tessera
