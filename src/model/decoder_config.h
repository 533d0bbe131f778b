// All that tells one decoder-only transformer from another. A file in families/ fills it in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/kernels.h"
#include "model/rotary.h"

namespace tessera {

class Weights;

// Modules, whose tensors are NAME.weight and NAME.bias. A family leaves out those that it lacks.
struct ModuleNames {
  std::string trunk;  // begins every name but the head's, unless the model was saved without its head
  std::string token_embeddings;
  std::string position_embeddings;
  std::string final_norm;
  std::string head = "lm_head";

  std::string layers;  // the names below follow "LAYERS.0.", "LAYERS.1." and so on
  std::string attention_norm;
  std::vector<std::string> query_key_value;  // three modules, or one that fuses them
  std::string query_norm;
  std::string key_norm;
  std::string attention_out;
  std::string attention_out_norm;
  std::string mlp_norm;
  std::vector<std::string> mlp_in;  // of a gated MLP, the gate and the values, or one module that fuses them
  std::string mlp_out;
  std::string mlp_out_norm;
};

struct Biases {
  bool norms = false;
  bool query_key_value = false;
  bool attention_out = false;
  bool mlp = false;
};

struct DecoderConfig {
  std::size_t vocabulary = 0;
  std::size_t positions = 0;
  std::size_t max_default_window = 4096;  // the limit of a long-context model would take hours on a CPU
  std::size_t width = 0;
  std::size_t layers = 0;
  float embedding_scale = 1;
  bool parallel_residual = false;  // the MLP reads the layer's input, as the attention does

  std::size_t heads = 0;
  std::size_t key_value_heads = 0;
  std::size_t head_width = 0;
  bool fused_by_head = false;    // the fused module gives each head's query, key and value in turn
  bool norm_each_head = true;    // the norms of queries and keys; otherwise they span all heads
  double attention_divisor = 1;  // of the products of queries and keys
  bool divide_by_layer = false;  // they are also divided by the layer's number, from 1
  float attention_softcap = 0;   // 0 for none
  Rope rope;

  std::vector<bool> sliding_layers;  // empty for none
  std::size_t sliding_window = 0;
  std::optional<Rope> sliding_rope;  // where those layers have their own

  std::size_t mlp_width = 0;
  bool gated_mlp = false;
  Activation activation = Activation::none;

  NormKind norm = NormKind::layer;
  float norm_epsilon = 0;
  float gain_offset = 0;  // is added to the stored gains

  bool tied_head = false;
  float logit_softcap = 0;  // 0 for none
  std::optional<std::uint32_t> bos_token;

  ModuleNames names;
  Biases biases;
  bool inputs_first = false;  // matrices are stored [inputs, outputs]

  // Settles what the config file leaves open.
  void (*fit_to_weights)(DecoderConfig& config, const Weights& weights) = nullptr;

  std::size_t query_width() const { return heads * head_width; }
  std::size_t key_width() const { return key_value_heads * head_width; }
  bool slides(std::size_t layer) const { return layer < sliding_layers.size() && sliding_layers[layer]; }
};

}  // namespace tessera
