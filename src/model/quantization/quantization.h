// Quantized safetensors. The config lists the formats that weights may have, and the shapes of each weight's
// tensors choose among those. So a weight that a config's patterns leave out is simply found to be plain.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/config_file.h"
#include "tensor/array_file.h"
#include "tensor/scaling.h"

namespace tessera {

struct WeightFormat {
  std::size_t bits = 0;
  bool is_float = false;
  Area block;  // the outputs and inputs that share a scale
  bool has_zero_points = false;
  bool has_group_index = false;
};

// How the tensors of a weight are named and packed. FP8, compressed-tensors and ModelOpt share `scaled`.
enum class Packing : std::uint8_t { none, scaled, gpt_oss, gptq, awq, bitsandbytes, mlx };

struct Quantization {
  std::string method;
  Packing packing = Packing::none;
  std::vector<WeightFormat> formats;
  std::map<std::string, WeightFormat>
      by_module;                         // MLX's shapes cannot tell bits from block, so it names them
  bool zero_points_lack_one = false;     // GPTQ's first format
  std::set<std::string> also_quantizes;  // as in ModelInfo
};

// A field such as [128, 128].
Area area_named(const ConfigFile& settings, std::string_view name);

// From a whole config.json. It refuses whatever would change the weights in another way. Errors name no
// place.
Quantization read_quantization(const ConfigFile& config);

// Makes one scaled tensor of the tensors of each weight, under the name of the plain weight. It drops the
// scales of activations, and notes them. Shapes are checked when a tensor is fetched.
void join_quantized(ArrayIndex& tensors, Quantization& quantization);

}  // namespace tessera
