#include "model/model.h"

#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "hub/hub_cache.h"
#include "model/checkpoint.h"
#include "model/gpt2.h"

namespace tessera {

std::unique_ptr<Model> open_model(const std::string& name, Precision precision) {
  const std::filesystem::path folder = resolve_model_path(name);
  if (!is_directory(folder)) {
    refuse_pickle(folder);
    fail("{}: not a folder; give --model the folder that holds config.json and the weights", name);
  }
  const std::string config_path = folder / "config.json";
  if (!std::filesystem::exists(config_path)) {
    refuse_pickle(folder);
    fail("{}: has no config.json; give --model a folder that transformers' save_pretrained() wrote", name);
  }
  const MappedFile file(config_path, kMaxSettingsBytes);
  const Gpt2Config config = with_place(config_path, [&] { return parse_gpt2_config(file.bytes()); });
  Checkpoint checkpoint(folder);
  ModelInfo info{folder, checkpoint.paths(), config.vocabulary, config.positions, config.bos_token};
  info.files.push_back(config_path);
  return make_gpt2(std::move(info), config, std::move(checkpoint), model_precision(precision));
}

}  // namespace tessera
