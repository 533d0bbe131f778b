#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>

#include "base/error.h"
#include "model/config_file.h"
#include "model/quantization/quantization.h"
#include "model/sources/sources.h"
#include "tensor/array_file.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWholeFile = "model.safetensors";
constexpr std::string_view kIndexFile = "model.safetensors.index.json";
constexpr std::string_view kModeloptFile = "hf_quant_config.json";

// The files that an index names, each once.
std::vector<std::string> indexed_files(const ConfigFile& index, const fs::path& folder) {
  const auto* map = index.find("weight_map");
  if (map == nullptr || !map->is_object()) fail("has no weight_map; {}", kFetchAgain);
  std::set<std::string> files;
  for (const auto& [weight, file] : map->items()) {
    if (!file.is_string() || file.get<std::string>().find('/') != std::string::npos) {
      fail("{} is not mapped to a file in the same folder; {}", weight, kFetchAgain);
    }
    files.insert(folder / file.get<std::string>());
  }
  return {files.begin(), files.end()};
}

std::vector<std::string> weight_files(const fs::path& folder) {
  if (fs::exists(folder / kWholeFile)) return {folder / kWholeFile};
  if (const std::string path = folder / kIndexFile; fs::exists(path)) {
    const ConfigFile index = ConfigFile::read(path);
    return with_place(path, [&] { return indexed_files(index, folder); });
  }
  refuse_pickle(folder);
  fail("{}: has neither {} nor {}; {}", folder.string(), kWholeFile, kIndexFile, kFetchAgain);
}

// Other towers and heads, such as a reward model's, may lie beside the language model. So may masks and
// tables that old releases of transformers saved.
bool affects_logits(std::string_view name, const ModuleNames& names) {
  for (const char* end : {".inv_freq", ".attn.bias", ".attention.bias", ".masked_bias", "._extra_state"}) {
    if (name.ends_with(end)) return false;
  }
  const std::string_view module = name.substr(0, name.find('.'));
  return module == names.layers || module == names.head || module == names.final_norm ||
         module == names.token_embeddings;
}

// ModelOpt used to keep its settings in a file of their own.
Quantization quantization_of(const fs::path& folder, Weights& weights) {
  const auto read = [](const ConfigFile& config, const std::string& path) {
    return with_place(path, [&] { return read_quantization(config); });
  };
  Quantization found = read(ConfigFile::read(folder / "config.json"), folder / "config.json");
  const std::string path = folder / kModeloptFile;
  if (found.packing != Packing::none || !fs::exists(path)) return found;
  weights.add_file(path);
  return read(ConfigFile(Json::object({{"quantization_config", ConfigFile::read(path).json()}})), path);
}

// GPT-2 stores its matrices with their inputs first, and these libraries turn those that they quantize.
bool was_turned(std::string_view name, Packing packing) {
  return (packing == Packing::gptq || packing == Packing::awq || packing == Packing::bitsandbytes) &&
         name.starts_with("h.") && name.find(".c_") != name.npos;
}

Tensor checked_weight(Tensor weight, bool is_turned) {
  if (is_quantized(weight.type) && !weight.scaling) {
    fail("{}: holds {} without scales that a quantization_config describes; {}", weight.place,
         name_of(weight.type), kFetchAgain);
  }
  return is_turned && weight.scaling ? transposed(std::move(weight)) : weight;
}

// AutoGPTQ gave every module a bias.
bool is_idle_bias(std::string_view name, const std::function<Tensor()>& get, Packing packing) {
  return packing == Packing::gptq && name.ends_with(".bias") &&
         std::ranges::all_of(get().floats(), [](float value) { return value == 0; });
}

}  // namespace

bool has_checkpoint(const std::string& folder) {
  const auto has = [&](std::string_view name) { return fs::exists(fs::path(folder) / name); };
  return has("config.json") && (has(kWholeFile) || has(kIndexFile) || has("pytorch_model.bin") ||
                                has("pytorch_model.bin.index.json"));
}

Weights read_checkpoint(const std::string& folder, DecoderConfig& config) {
  const ModuleNames& names = config.names;
  const std::string extra_layer = fmt::format("{}.{}.", names.layers, config.layers.size());
  Weights weights(folder, "config.json");
  if (const fs::path index = fs::path(folder) / kIndexFile; fs::exists(index)) weights.add_index(index);
  Quantization quantization = quantization_of(folder, weights);
  ArrayIndex stored_tensors;
  for (const std::string& path : weight_files(folder)) {
    weights.add_file(path);
    const auto file = std::make_shared<ArrayFile>(path);
    for (const std::string& stored : file->names()) {
      if (!stored_tensors.emplace(stored, [file, stored] { return file->get_any(stored); }).second)
        fail("{}: has the weight {} twice; {}", folder, stored, kFetchAgain);
    }
  }
  with_place(folder, [&] { join_quantized(stored_tensors, quantization); });
  config.also_quantizes.assign(quantization.also_quantizes.begin(), quantization.also_quantizes.end());

  ArrayIndex tensors;
  for (auto& [stored, get] : stored_tensors) {
    if (!tensors.emplace(weight_name(stored, names), std::move(get)).second)
      fail("{}: has the weight {} twice; {}", folder, weight_name(stored, names), kFetchAgain);
  }
  with_place(folder, [&] { undo_mlx_conversion(tensors, config); });
  for (auto& [name, get] : tensors) {
    if (name.starts_with(extra_layer) && std::ranges::count(names.left_out, extra_layer) == 0) {
      fail("{}: has more layers than the {} in config.json; correct num_hidden_layers or n_layer", folder,
           config.layers.size());
    }
    const bool must_be_used = affects_logits(name, names) && !is_idle_bias(name, get, quantization.packing);
    const bool is_turned = was_turned(name, quantization.packing);
    weights.add(name, {[stored = std::move(get), is_turned] { return checked_weight(stored(), is_turned); },
                       must_be_used});
  }
  return weights;
}

std::string weight_name(std::string stored, const ModuleNames& names) {
  // torch.compile can wrap any module, and DistributedDataParallel wraps the whole.
  constexpr std::string_view kCompiled = "_orig_mod.";
  for (std::size_t at = 0; (at = stored.find(kCompiled, at)) != stored.npos;)
    stored.erase(at, kCompiled.size());
  // A multimodal model has its text model as language_model, inside the trunk or around it.
  for (const char* prefix :
       {"module.", "model.language_model.", "language_model.", names.trunk.c_str(), "model."}) {
    if (stored.starts_with(prefix)) stored.erase(0, std::strlen(prefix));
  }
  // transformers renames these as it loads them.
  static constexpr std::pair<std::string_view, std::string_view> kOldNames[] = {
      {"embed_out.", "lm_head."},
      {"block_sparse_moe.input_linear.weight", "block_sparse_moe.experts.gate_up_proj"},
      {"block_sparse_moe.output_linear.weight", "block_sparse_moe.experts.down_proj"},
      {"block_sparse_moe.router.layer.", "block_sparse_moe.router."}};
  for (const auto& [old, now] : kOldNames) {
    if (const std::size_t at = stored.find(old); at != stored.npos) stored.replace(at, old.size(), now);
  }
  return stored;
}

void refuse_pickle(const std::string& path) {
  std::set<fs::path> files = {path};
  if (fs::is_directory(path)) files = {fs::directory_iterator(path), fs::directory_iterator()};
  for (const fs::path& file : files) {
    const fs::path extension = file.extension();
    if (extension == ".bin" || extension == ".pt" || extension == ".pth" || extension == ".ckpt") {
      fail(
          "{}: a pickle can run code, and is never loaded; convert it to safetensors with transformers' "
          "save_pretrained()",
          file.string());
    }
  }
}

}  // namespace tessera
