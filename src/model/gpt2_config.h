// The fields of a GPT-2 config.json that change the arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/kernels.h"

namespace tessera {

// The defaults are those of transformers, which leaves them out when it saves.
struct Gpt2Config {
  std::size_t vocabulary = 50257;
  std::size_t positions = 1024;
  std::size_t width = 768;
  std::size_t inner_width = 3072;
  std::size_t layers = 12;
  std::size_t heads = 12;
  Activation activation = Activation::gelu_tanh;
  float epsilon = 1e-5F;
  bool scale_by_head_width = true;
  bool scale_by_layer = false;
  bool tied_head = true;
  std::optional<std::uint32_t> bos_token;

  std::size_t head_width() const { return width / heads; }

  // What the products of queries and keys are multiplied by.
  float attention_scale(std::size_t layer) const;
};

// Refuses other architectures, and fields that it cannot honour, by name.
Gpt2Config parse_gpt2_config(std::string_view json);

}  // namespace tessera
