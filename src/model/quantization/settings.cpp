// Each library's quantization_config.
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "model/quantization/quantization.h"

namespace tessera {
namespace {

constexpr Area kEachOutput{1, Area::kWhole};
constexpr WeightFormat kMxfp4{4, true, {1, 32}};
constexpr WeightFormat kMxfp8{8, true, {1, 32}};

// Calls read(name, member) for each object inside a section.
template <class Read>
void for_each_section(const ConfigFile& parent, Read read) {
  for (const auto& item : parent.json().items()) {
    if (item.value().is_object()) read(item.key(), ConfigFile(item.value()));
  }
}

// Several libraries write all the settings of their search beside those of the format, so no list of harmless
// fields can be whole.
void refuse_transforms(const ConfigFile& settings) {
  for (const auto& item : settings.json().items()) {
    const std::string& name = item.key();
    // Pruned weights that are stored as zeros are ordinary weights.
    if (name == "sparsity_config" && settings.section(name).text("format", "") == "dense") continue;
    for (const char* word : {"rotat", "quarot", "spinquant", "hadamard", "transform_", "transforms", "spars",
                             "adapter", "lora", "pre_quant"}) {
      if (name.find(word) != name.npos) settings.refuse({name});
    }
  }
}

Area group_of(const ConfigFile& settings, std::optional<std::size_t> fallback) {
  return field(settings.json(), "group_size") == -1 ? kEachOutput
                                                    : Area{1, settings.size("group_size", fallback)};
}

void read_fp8(const ConfigFile& settings, Quantization& read) {
  read.also_quantizes.insert("activations");
  if (settings.has("weight_block_size")) {
    read.formats = {{8, true, area_named(settings, "weight_block_size")}};
  } else if (read.method == "mxfp8") {
    read.formats = {kMxfp8};
  } else {
    read.formats = {{8, true}, {8, true, kEachOutput}, {8, true, {128, 128}}};
  }
}

WeightFormat compressed_format(const ConfigFile& weights) {
  weights.refuse_all_but({"actorder", "block_structure", "group_size", "num_bits", "observer",
                          "observer_kwargs", "scale_dtype", "strategy", "symmetric", "type", "zp_dtype"});
  weights.require("type", {"int", "float"});
  weights.require("strategy", {"tensor", "channel", "group", "tensor_group", "block"});
  WeightFormat format{weights.size("num_bits", 8), weights.text("type", "int") == "float"};
  weights.require("num_bits", {1, 2, 3, 4, 5, 6, 7, 8});
  if (format.is_float) weights.require("num_bits", {4, 8});
  const std::string strategy = weights.text("strategy", weights.has("group_size") ? "group" : "tensor");
  if (strategy == "channel") format.block = kEachOutput;
  if (strategy == "block") format.block = area_named(weights, "block_structure");
  if (strategy.ends_with("group")) format.block = group_of(weights, {});
  format.has_zero_points = !weights.flag("symmetric", true);
  const Json& order = field(weights.json(), "actorder");
  format.has_group_index =
      strategy.ends_with("group") && (order == true || order == "group" || order == "dynamic");
  return format;
}

void read_compressed_tensors(const ConfigFile& settings, Quantization& read) {
  const auto require_format = [](const ConfigFile& section) {
    section.require("format",
                    {"dense", "float-quantized", "int-quantized", "mixed-precision", "mxfp4-pack-quantized",
                     "mxfp8-quantized", "naive-quantized", "nvfp4-pack-quantized", "pack-quantized"});
  };
  require_format(settings);
  const ConfigFile groups = settings.section("config_groups");
  for (const auto& item : groups.json().items()) {
    if (!item.value().is_object())
      fail_unsupported(fmt::format("the preset \"{}\" in config_groups", item.key()));
    const ConfigFile group(item.value());
    group.refuse_all_but({"format", "input_activations", "output_activations", "targets", "weights"});
    require_format(group);
    if (group.has("input_activations") || group.has("output_activations"))
      read.also_quantizes.insert("activations");
    if (group.has("weights")) read.formats.push_back(compressed_format(group.section("weights")));
  }
}

// ModelOpt's own file has the settings one level down.
void read_modelopt(const ConfigFile& whole, Quantization& read) {
  static const std::map<std::string, std::pair<WeightFormat, bool>> kWithActivations = {
      {"FP8", {{8, true}, true}},
      {"FP8_PB_WO", {{8, true, {128, 128}}, false}},
      {"FP8_PER_CHANNEL_PER_TOKEN", {{8, true, kEachOutput}, true}},
      {"MXFP4", {kMxfp4, true}},
      {"MXFP8", {kMxfp8, true}},
      {"NVFP4", {{4, true, {1, 16}}, true}},
      {"W4A16_MXFP4", {kMxfp4, false}},
      {"W4A16_NVFP4", {{4, true, {1, 16}}, false}},
      {"W4A8_MXFP4_FP8", {kMxfp4, true}},
      {"W8A16", {{8, false, kEachOutput}, false}}};
  const auto add = [&](const std::string& /*module*/, const ConfigFile& section) {
    refuse_transforms(section);
    const std::string algorithm = section.text("quant_algo", "");
    if (algorithm.empty() || algorithm == "MIXED_PRECISION") return;
    const auto found = kWithActivations.find(algorithm);
    if (found == kWithActivations.end()) fail_unsupported(fmt::format("quant_algo \"{}\"", algorithm));
    read.formats.push_back(found->second.first);
    if (found->second.second) read.also_quantizes.insert("activations");
  };
  const ConfigFile settings = whole.has("quantization") ? whole.section("quantization") : whole;
  add("", settings);
  for_each_section(settings.section("quantized_layers"), add);
  if (settings.has("kv_cache_quant_algo")) read.also_quantizes.insert("kv_cache");
}

// GPTQModel's `dynamic` and AutoRound's `extra_config` give some modules other settings.
void read_integer_formats(const ConfigFile& settings, Quantization& read) {
  const auto add = [&](const std::string& /*modules*/, const ConfigFile& given) {
    refuse_transforms(given);
    Json defaults = {{"bits", 4}, {"group_size", 128}};
    for (const char* name : {"bits", "group_size", "desc_act"}) {
      if (settings.has(name)) defaults[name] = *settings.find(name);
    }
    const ConfigFile own = given.with_defaults(defaults);
    if (own.size("act_bits", 16) < 16) read.also_quantizes.insert("activations");
    if (own.size("bits") >= 16) return;
    own.require("bits", {2, 3, 4, 8});
    if (read.packing == Packing::awq) own.require("bits", {4});
    if (!own.text("data_type", "int").starts_with("int")) own.require("data_type", {});
    read.formats.push_back({own.size("bits"), false, group_of(own, {}), true, own.flag("desc_act", false)});
  };
  add("", settings);
  for (const char* name : {"dynamic", "extra_config"}) for_each_section(settings.section(name), add);
}

void read_gptq(const ConfigFile& settings, Quantization& read) {
  settings.refuse({"is_marlin_format"});
  settings.require("pack_dtype", {"int32"});
  for (const char* name : {"checkpoint_format", "format"}) settings.require(name, {"gptq", "gptq_v2"});
  read.zero_points_lack_one = settings.text("checkpoint_format", settings.text("format", "gptq")) == "gptq";
  read_integer_formats(settings, read);
}

void read_awq(const ConfigFile& settings, Quantization& read) {
  for (const char* name : {"checkpoint_format", "format", "version"})
    settings.require(name, {"gemm", "GEMM"});
  if (settings.text("backend", "") == "llm-awq") settings.require("backend", {});
  read_integer_formats(settings, read);
}

void read_auto_round(const ConfigFile& settings, Quantization& read) {
  settings.require("packing_format",
                   {"auto_round", "auto_round:auto_awq", "auto_round:auto_gptq", "auto_round:gptqmodel"});
  const std::string format = settings.text("packing_format", "");
  if (format.empty()) fail_unsupported("auto-round without a packing_format");
  if (format.ends_with("awq")) read.packing = Packing::awq;
  read.zero_points_lack_one = format.ends_with("auto_gptq");
  read_integer_formats(settings, read);
}

// The weights' own state says the rest.
void read_bitsandbytes(const ConfigFile& settings, Quantization& read) {
  const bool is_int8 = settings.flag("load_in_8bit", false);
  read.formats = {{is_int8 ? 8U : 4U}};
  if (is_int8) read.also_quantizes.insert("activations");
}

WeightFormat mlx_format(const ConfigFile& settings) {
  settings.require("mode", {"affine", "mxfp4", "mxfp8", "nvfp4"});
  const std::string mode = settings.text("mode", "affine");
  const bool is_float = mode != "affine";
  settings.require("bits", {1, 2, 3, 4, 5, 6, 8});
  if (is_float) settings.require("bits", {mode == "mxfp8" ? 8 : 4});
  if (is_float) settings.require("group_size", {mode == "nvfp4" ? 16 : 32});
  const std::size_t group = settings.size("group_size", !is_float ? 64 : mode == "nvfp4" ? 16 : 32);
  return {settings.size("bits", mode == "mxfp8" ? 8 : 4), is_float, {1, group}};
}

void read_mlx(const ConfigFile& settings, Quantization& read) {
  read.formats = {mlx_format(settings)};
  for (const auto& item : settings.json().items()) {
    const std::string& name = item.key();
    if (name != "bits" && name != "group_size" && name != "mode" && !item.value().is_object() &&
        !(item.value().is_boolean() && (name.find('.') != name.npos || name == "lm_head")))
      settings.refuse({name});
  }
  for_each_section(settings, [&](const std::string& module, const ConfigFile& own) {
    own.refuse_all_but({"bits", "group_size", "mode"});
    read.by_module[module] = mlx_format(own);
  });
}

void read_gpt_oss(const ConfigFile& /*settings*/, Quantization& read) { read.formats = {kMxfp4}; }

std::string method_of(const ConfigFile& settings) {
  std::string method = lowered(settings.text("quant_method", ""));
  if (method.starts_with("modelopt") || settings.has("quant_algo") || settings.has("quantization"))
    return "modelopt";
  if (method.empty() && (settings.has("load_in_4bit") || settings.has("load_in_8bit"))) return "bitsandbytes";
  return method;
}

Quantization read_method(const std::string& method, const ConfigFile& settings) {
  using Read = void(const ConfigFile&, Quantization&);
  static const std::map<std::string, std::pair<Packing, Read*>> kMethods = {
      {"auto-round", {Packing::gptq, read_auto_round}},
      {"awq", {Packing::awq, read_awq}},
      {"bitsandbytes", {Packing::bitsandbytes, read_bitsandbytes}},
      {"compressed-tensors", {Packing::scaled, read_compressed_tensors}},
      {"fbgemm_fp8", {Packing::scaled, read_fp8}},
      {"fp8", {Packing::scaled, read_fp8}},
      {"gptq", {Packing::gptq, read_gptq}},
      {"mlx", {Packing::mlx, read_mlx}},
      {"modelopt", {Packing::scaled, read_modelopt}},
      {"mxfp4", {Packing::gpt_oss, read_gpt_oss}},
      {"mxfp8", {Packing::scaled, read_fp8}}};
  const auto found = kMethods.find(method);
  if (found == kMethods.end()) fail_unsupported(fmt::format("quant_method \"{}\"", method));
  Quantization read{method, found->second.first};
  if (read.packing != Packing::mlx) refuse_transforms(settings);  // whose fields are names of modules
  if (settings.has("kv_cache_scheme")) read.also_quantizes.insert("kv_cache");
  found->second.second(settings, read);
  return read;
}

}  // namespace

Area area_named(const ConfigFile& settings, std::string_view name) {
  const Json& sizes = field(settings.json(), name);
  if (!sizes.is_array() || sizes.size() != 2) fail("{} is not a list of two sizes; correct it", name);
  const auto size = [&](int axis) {
    return ConfigFile(Json::object({{std::string(name), sizes[axis]}})).size(name);
  };
  return {size(0), size(1)};
}

Quantization read_quantization(const ConfigFile& config) {
  for (const ConfigFile& home : {config, config.section("text_config")}) {
    for (const std::string_view name : {"quantization", "quantization_config", "compression_config"}) {
      const ConfigFile settings = home.section(name);
      if (settings.json().empty()) continue;
      Quantization read = with_place(
          name, [&] { return read_method(name == "quantization" ? "mlx" : method_of(settings), settings); });
      if (config.flag("quantize_activations", false)) read.also_quantizes.insert("activations");
      return read;
    }
  }
  return {};
}

}  // namespace tessera
