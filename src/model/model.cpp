#include "model/model.h"

#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "hub/hub_cache.h"
#include "model/checkpoint.h"
#include "model/decoder.h"
#include "model/families/families.h"

namespace tessera {

std::unique_ptr<Model> open_model(const std::string& name, Precision precision) {
  const std::filesystem::path folder = resolve_model_path(name);
  const std::string config_path = folder / "config.json";
  if (!std::filesystem::exists(config_path)) {
    refuse_pickle(folder);
    fail("{}: not a folder with a config.json; give {} one that transformers' save_pretrained() wrote", name,
         setting("model"));
  }
  const MappedFile file(config_path, kMaxSettingsBytes);
  const DecoderConfig config =
      with_place(config_path, [&] { return read_decoder_config(ConfigFile(file.bytes())); });
  const Checkpoint checkpoint(folder);
  ModelInfo info{folder, checkpoint.paths(), config.vocabulary, config.positions, config.bos_token};
  info.files.push_back(config_path);
  return std::make_unique<Decoder>(std::move(info), config, checkpoint, model_precision(precision));
}

}  // namespace tessera
