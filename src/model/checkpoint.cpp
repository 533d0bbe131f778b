#include "model/checkpoint.h"

#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/input_file.h"
#include "model/config_file.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFetchAgain = "download or save the checkpoint again";

// The files that a model.safetensors.index.json names, each once.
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
  if (const fs::path whole = folder / "model.safetensors"; fs::exists(whole)) return {whole};
  if (const fs::path index = folder / "model.safetensors.index.json"; fs::exists(index)) {
    const MappedFile file(index, kMaxSettingsBytes);
    return with_place(file.name(), [&] { return indexed_files(ConfigFile(file.bytes()), folder); });
  }
  refuse_pickle(folder);
  fail("{}: has neither model.safetensors nor model.safetensors.index.json; {}", folder.string(),
       kFetchAgain);
}

}  // namespace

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

Checkpoint::Checkpoint(const std::string& folder) : folder_(folder), paths_(weight_files(folder)) {
  for (const std::string& path : paths_) {
    for (const std::string& name : files_.emplace_back(path).names()) {
      if (!homes_.emplace(name, files_.size() - 1).second)
        fail("{}: {} is in another file too; {}", path, name, kFetchAgain);
    }
  }
}

Tensor Checkpoint::get(std::string_view name, const Shape& shape) const {
  constexpr std::string_view kMismatch = "check that config.json and the weights belong together";
  const auto home = homes_.find(name);
  if (home == homes_.end()) fail("{}: has no weight {}; {}", folder_, name, kMismatch);
  Tensor weight = files_[home->second].get(name);
  if (!is_real(weight.type)) {
    fail("{}: holds {}; save the model in f32, f16 or bf16", weight.place, name_of(weight.type));
  }
  if (weight.shape != shape) {
    fail("{}: has shape {} where config.json implies {}; {}", weight.place, format_shape(weight.shape),
         format_shape(shape), kMismatch);
  }
  return weight;
}

}  // namespace tessera
