#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>

#include "base/error.h"
#include "model/config_file.h"
#include "model/sources/sources.h"
#include "tensor/array_file.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFetchAgain = "download or save the checkpoint again";
constexpr std::string_view kWholeFile = "model.safetensors";
constexpr std::string_view kIndexFile = "model.safetensors.index.json";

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

}  // namespace

bool has_checkpoint(const std::string& folder) {
  const auto has = [&](std::string_view name) { return fs::exists(fs::path(folder) / name); };
  return has("config.json") && (has(kWholeFile) || has(kIndexFile) || has("pytorch_model.bin") ||
                                has("pytorch_model.bin.index.json"));
}

Weights read_checkpoint(const std::string& folder, const DecoderConfig& config) {
  const ModuleNames& names = config.names;
  const std::string extra_layer = fmt::format("{}.{}.", names.layers, config.layers.size());
  Weights weights(folder, "config.json");
  if (const fs::path index = fs::path(folder) / kIndexFile; fs::exists(index)) weights.add_index(index);
  ArrayIndex tensors;
  for (const std::string& path : weight_files(folder)) {
    weights.add_file(path);
    const auto file = std::make_shared<ArrayFile>(path);
    for (const std::string& stored : file->names()) {
      if (!tensors.emplace(stored, [file, stored] { return file->get(stored); }).second)
        fail("{}: has the weight {} twice; {}", folder, stored, kFetchAgain);
    }
  }
  if (config.has_mxfp4) join_mxfp4(tensors);
  for (auto& [stored, get] : tensors) {
    const std::string name = weight_name(stored, names);
    if (name.starts_with(extra_layer) && std::ranges::count(names.left_out, extra_layer) == 0) {
      fail("{}: has more layers than the {} in config.json; correct num_hidden_layers or n_layer", folder,
           config.layers.size());
    }
    weights.add(name, {std::move(get), affects_logits(name, names)});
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
