#include "model/checkpoint.h"

#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/parse_number.h"
#include "hub/gguf_files.h"
#include "hub/hub_cache.h"
#include "model/families/families.h"
#include "model/model.h"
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

// Refuses a training run's folder, and one of GGUF files, by naming a model in it.
void refuse_folder_of_models(const std::string& folder) {
  constexpr std::string_view kPrefix = "checkpoint-";
  std::map<std::uint64_t, std::string> by_step;
  bool has_gguf = false;
  std::error_code ignored;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = path.filename();
    has_gguf |= name.ends_with(".gguf");
    if (!name.starts_with(kPrefix)) continue;
    if (const auto step = parse_number<std::uint64_t>(name.substr(kPrefix.size()))) by_step[*step] = path;
  }
  if (!by_step.empty())
    fail("{}: is a folder of checkpoints; name one, such as the newest, {}", folder,
         by_step.rbegin()->second);
  if (!has_gguf) return;
  if (const std::vector<std::string> models = gguf_models_in(folder); !models.empty())
    fail("{0}: is a folder of GGUF files; choose one by its quantization or its name, as in {0}:{1}", folder,
         models.front());
}

Checkpoint open_folder(const std::string& folder) {
  const std::string config_path = std::filesystem::path(folder) / "config.json";
  if (!std::filesystem::exists(config_path)) {
    refuse_folder_of_models(folder);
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

bool is_adapter(const std::string& name) { return has_adapter(resolve_model_path(name)); }

Checkpoint open_checkpoint(const std::string& name, const std::string& base) {
  const std::string path = resolve_model_path(name);
  if (const std::filesystem::path file = path; file.extension() == ".safetensors" && !is_directory(file)) {
    fail("{}: is only a part of a model; name its folder, {}", path,
         file.has_parent_path() ? file.parent_path().string() : "./");
  }
  if (!base.empty() && !has_adapter(path))
    fail_usage("{}: is not a LoRA adapter; leave out {}", path, setting("base"));
  Checkpoint checkpoint = is_gguf(path)       ? open_gguf(path)
                          : has_adapter(path) ? open_adapter(path, base)
                                              : open_folder(path);
  checkpoint.path = path;
  return checkpoint;
}

}  // namespace tessera
