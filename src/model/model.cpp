#include "model/model.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "hub/hub_cache.h"
#include "model/decoder.h"
#include "model/families/families.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

struct Checkpoint {
  DecoderConfig config;
  Weights weights;
  std::vector<std::string> tokenizer_homes;
};

Checkpoint open_gguf(const std::string& path) {
  const GgufFile file(path);
  Weights weights = read_gguf_weights(file);
  DecoderConfig config = gguf_config(file, weights);
  return {std::move(config), std::move(weights),
          std::vector(file.contains("tokenizer.ggml.tokens") ? 1 : 0, path)};
}

Checkpoint open_folder(const std::string& folder) {
  const std::string config_path = std::filesystem::path(folder) / "config.json";
  if (!std::filesystem::exists(config_path)) {
    refuse_pickle(folder);
    fail("{}: not a folder with a config.json; name one that save_pretrained() wrote, or a GGUF file",
         folder);
  }
  const ConfigFile file = ConfigFile::read(config_path);
  DecoderConfig config = with_place(config_path, [&] { return read_decoder_config(file); });
  Weights weights = read_checkpoint(folder, config);
  weights.add_file(config_path);
  if (config.fit_to_weights != nullptr) config.fit_to_weights(config, weights);
  return {std::move(config), std::move(weights), {folder}};
}

Checkpoint open_adapter(const std::string& folder) {
  Checkpoint checkpoint = open_folder(base_of_adapter(folder));
  apply_adapter(folder, checkpoint.config, checkpoint.weights);
  checkpoint.tokenizer_homes.insert(checkpoint.tokenizer_homes.begin(), folder);
  return checkpoint;
}

bool is_gguf(const std::string& path) {
  return std::filesystem::is_regular_file(path) &&
         (path.ends_with(".gguf") || looks_like_gguf(MappedFile(path).bytes()));
}

}  // namespace

std::unique_ptr<Model> open_model(const std::string& name, Precision precision,
                                  std::function<void()> before_layer) {
  const std::string path = resolve_model_path(name);
  const auto open = is_gguf(path) ? open_gguf : has_adapter(path) ? open_adapter : open_folder;
  auto [config, weights, tokenizer_homes] = open(path);
  ModelInfo info{.path = path,
                 .tokenizer_homes = std::move(tokenizer_homes),
                 .files = weights.files(),
                 .indexes = weights.indexes(),
                 .vocabulary = config.vocabulary,
                 .positions = config.positions,
                 .default_window = std::min(config.positions, config.max_default_window),
                 .bos_token = config.bos_token,
                 .logit_softcap = config.logit_softcap};
  return std::make_unique<Decoder>(std::move(info), config, weights, precision, std::move(before_layer));
}

}  // namespace tessera
