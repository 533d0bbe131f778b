#include "model/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/json_nesting.h"
#include "base/utf8.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFetchAgain = "download or save the checkpoint again";

std::vector<std::string> weight_files(const fs::path& folder) {
  if (const fs::path whole = folder / "model.safetensors"; fs::exists(whole)) return {whole};
  if (const fs::path index = folder / "model.safetensors.index.json"; fs::exists(index)) {
    const MappedFile file(index, kMaxSettingsBytes);
    std::vector<std::string> paths =
        with_place(file.name(), [&] { return parse_checkpoint_index(file.bytes()); });
    for (std::string& path : paths) path = folder / path;
    return paths;
  }
  refuse_pickle(folder);
  fail("{}: has neither model.safetensors nor model.safetensors.index.json; {}", folder.string(),
       kFetchAgain);
}

}  // namespace

std::vector<std::string> parse_checkpoint_index(std::string_view json) {
  refuse_deep_json(json);
  const auto index = nlohmann::json::parse(utf8::without_byte_order_mark(json), nullptr, false);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) fail("not a JSON object with a weight_map; {}", kFetchAgain);
  std::set<std::string> files;
  for (const auto& [weight, file] : map->items()) {
    if (!file.is_string() || file.get<std::string>().find('/') != std::string::npos) {
      fail("{} is not mapped to a file in the same folder; {}", weight, kFetchAgain);
    }
    files.insert(file.get<std::string>());
  }
  return {files.begin(), files.end()};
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

Checkpoint::Checkpoint(const std::string& folder) : folder_(folder), paths_(weight_files(folder)) {
  for (const std::string& path : paths_) {
    const File& file = *files_.emplace_back(std::make_unique<File>(path));
    for (const std::string& name : file.arrays.names()) {
      if (!homes_.emplace(name, &file).second)
        fail("{}: {} is in another file too; {}", path, name, kFetchAgain);
    }
  }
}

Tensor Checkpoint::get(std::string_view name, const Shape& shape) const {
  constexpr std::string_view kMismatch = "check that config.json and the weights belong together";
  const auto home = homes_.find(name);
  if (home == homes_.end()) fail("{}: has no weight {}; {}", folder_, name, kMismatch);
  Tensor weight = home->second->arrays.get(name);
  if (!is_real(weight.type)) {
    fail("{}: holds {}; save the model in f32, f16 or bf16", weight.place, name_of(weight.type));
  }
  if (weight.shape != shape) {
    fail("{}: has shape {} where config.json implies {}; {}", weight.place, format_shape(weight.shape),
         format_shape(shape), kMismatch);
  }
  return weight;
}

void Checkpoint::release(const Tensor& weight) const {
  for (const auto& file : files_) {
    const std::string_view bytes = file->mapped.bytes();
    if (std::greater_equal()(weight.data, bytes.begin()) && std::less()(weight.data, bytes.end())) {
      file->mapped.release({weight.data, weight.count() * size_of(weight.type)});
    }
  }
}

}  // namespace tessera
