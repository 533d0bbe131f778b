#include "model/checkpoint.h"

#include <filesystem>

#include "base/error.h"
#include "hub/hub_cache.h"
#include "model/families/families.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

bool is_gguf(const std::string& path) {
  return is_gguf_file(path) || (path.ends_with(".gguf") && std::filesystem::is_regular_file(path));
}

Checkpoint open_gguf(const std::string& path) {
  const GgufFile file(path);
  std::vector<std::string> also_quantizes;
  Weights weights = read_gguf_weights(file, also_quantizes);
  DecoderConfig config = gguf_config(file, weights);
  config.also_quantizes = std::move(also_quantizes);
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

Checkpoint open_base(const std::string& adapter, const std::string& chosen) {
  try {
    const std::string base = base_of_adapter(adapter, chosen);
    if (is_gguf(base))
      fail("{}: a GGUF file cannot be an adapter's base; merge the two with llama-export-lora", base);
    return open_folder(base);
  } catch (const Error& error) {
    fail("{}, or name the adapter's base model with {}", error.what(), setting("base"));
  }
}

Checkpoint open_adapter(const std::string& folder, const std::string& base) {
  Checkpoint checkpoint = open_base(folder, base);
  apply_adapter(folder, checkpoint.config, checkpoint.weights);
  checkpoint.tokenizer_homes.insert(checkpoint.tokenizer_homes.begin(), folder);
  return checkpoint;
}

}  // namespace

Checkpoint open_checkpoint(const std::string& name, const std::string& base) {
  const std::string path = resolve_model_path(name);
  if (!base.empty() && !has_adapter(path))
    fail_usage("{}: is not a LoRA adapter; leave out {}", path, setting("base"));
  Checkpoint checkpoint = is_gguf(path)       ? open_gguf(path)
                          : has_adapter(path) ? open_adapter(path, base)
                                              : open_folder(path);
  checkpoint.path = path;
  return checkpoint;
}

}  // namespace tessera
