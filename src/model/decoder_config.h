// All that tells one decoder-only transformer from another. A file in families/ fills it in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "model/kernels.h"

namespace tessera {

// Modules, whose tensors are NAME.weight and NAME.bias.
struct ModuleNames {
  std::string trunk;  // begins every name but the head's, unless the model was saved without its head
  std::string token_embeddings;
  std::string position_embeddings;
  std::string final_norm;
  std::string head = "lm_head";

  std::string layers;  // the names below follow "LAYERS.0.", "LAYERS.1." and so on
  std::string attention_norm;
  std::string query_key_value;
  std::string attention_out;
  std::string mlp_norm;
  std::string mlp_in;
  std::string mlp_out;
};

struct DecoderConfig {
  std::size_t vocabulary = 0;
  std::size_t positions = 0;
  std::size_t width = 0;
  std::size_t mlp_width = 0;
  std::size_t layers = 0;
  std::size_t heads = 0;
  std::size_t head_width = 0;

  double attention_divisor = 1;  // of the products of queries and keys
  bool divide_by_layer = false;  // they are also divided by the layer's number, from 1
  Activation activation = Activation::none;
  float norm_epsilon = 0;
  bool tied_head = false;
  std::optional<std::uint32_t> bos_token;
  ModuleNames names;
};

}  // namespace tessera
