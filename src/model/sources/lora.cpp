// LoRA adapters as peft saves them. The base's matrices stay as they are, and each update is computed beside
// its matrix. Whole tensors in the adapter (modules_to_save, trained biases) replace the base's.
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "hub/hub_cache.h"
#include "model/sources/lora_config.h"
#include "model/sources/sources.h"
#include "tensor/array_file.h"

namespace tessera {
namespace {

constexpr std::string_view kLengthsEnding = ".lora_magnitude_vector";

std::string adapter_config_path(const std::string& folder) {
  return std::filesystem::path(folder) / "adapter_config.json";
}

std::string adapter_weights_path(const std::string& folder) {
  return std::filesystem::path(folder) / "adapter_model.safetensors";
}

// The name that a tensor or module has in the base model.
std::string unwrapped(std::string name) {
  for (const std::string_view wrapper : {"base_model.model.", "base_layer.", "_orig_mod."}) {
    if (const std::size_t at = name.find(wrapper); at != name.npos) name.erase(at, wrapper.size());
  }
  return name;
}

// Once tokens have been added, peft saves a module of modules_to_save three times: as the model uses it, and
// as both halves of its wrapper. Only the first counts.
bool is_spare_copy(const std::string& stored, const ArrayFile& file) {
  for (const std::string_view half : {".original_module.weight", ".modules_to_save.weight"}) {
    if (!stored.ends_with(half)) continue;
    return std::ranges::count(file.names(), stored.substr(0, stored.size() - half.size()) + ".weight") != 0;
  }
  return false;
}

// An adapter of a multimodal model often trains these too, and text does not pass through them.
bool is_of_other_tower(std::string_view name) {
  return std::ranges::any_of(std::array{"visual.", "vision_tower.", "audio_tower.", "multi_modal_projector.",
                                        "embed_vision.", "embed_audio."},
                             [&](const char* tower) { return name.starts_with(tower); });
}

// The tensors of an update follow its module's name.
struct UpdateName {
  std::string stem;
  bool of_embeddings;
};

std::optional<UpdateName> as_update(const std::string& stored) {
  for (const std::string_view ending :
       {".lora_A.weight", ".lora_B.weight", ".lora_embedding_A", ".lora_embedding_B"}) {
    if (stored.ends_with(ending))
      return UpdateName{stored.substr(0, stored.size() - ending.size()), !ending.ends_with("weight")};
  }
  return std::nullopt;
}

// peft wraps a layer's experts once for each stack that it adapts.
std::string module_of(const UpdateName& name) {
  const std::string dotted = unwrapped(name.stem + ".");
  return dotted.substr(0, dotted.size() - 1);
}

// Those of the module's layer, if it has any.
const ExpertsSpec* experts_beside(std::string_view module, const DecoderConfig& config) {
  const std::size_t layer = layer_of(module).value_or(config.layers.size());
  return layer < config.layers.size() ? std::get_if<ExpertsSpec>(&config.layers[layer].feed_forward)
                                      : nullptr;
}

LowRank read_update(const ArrayFile& file, const UpdateName& name, bool is_dora) {
  const auto factor = [&](const char* ending) {
    Tensor tensor = file.get(name.stem + ending);
    if (tensor.shape.size() != 2) fail("{}: is not a matrix; save the adapter again", tensor.place);
    if (name.of_embeddings) {  // these are transposed
      std::ranges::reverse(tensor.shape);
      tensor.fortran_order = true;
    }
    return tensor;
  };
  if (name.of_embeddings) {
    if (is_dora)
      fail("{}: DoRA on embeddings is not supported; merge it with peft's merge_and_unload()", file.name());
    return {factor(".lora_embedding_B"), factor(".lora_embedding_A")};
  }
  LowRank update{factor(".lora_A.weight"), factor(".lora_B.weight")};
  if (is_dora) update.lengths = file.get(name.stem + std::string(kLengthsEnding));
  return update;
}

bool is_same_folder(const std::string& one, const std::string& other) {
  std::error_code absent;
  return std::filesystem::equivalent(one, other, absent);
}

}  // namespace

bool has_adapter(const std::string& folder) {
  return std::filesystem::exists(adapter_config_path(folder)) ||
         std::filesystem::exists(adapter_weights_path(folder));
}

std::string base_of_adapter(const std::string& folder, const std::string& chosen) {
  const auto resolve = [&](const std::string& name) {
    std::string base = with_place("its base model", [&] { return resolve_model_path(name); });
    if (has_adapter(base) && !is_same_folder(base, folder))
      fail("the base {} has an adapter of its own; merge that into it first", base);
    return base;
  };
  if (!chosen.empty()) return with_place(folder, [&] { return resolve(chosen); });

  const std::string path = adapter_config_path(folder);
  const ConfigFile file = ConfigFile::read(path);
  return with_place(path, [&] {
    const std::string name = file.text("base_model_name_or_path", "");
    if (name.empty()) fail("base_model_name_or_path is empty; fill it in");
    if (has_checkpoint(folder) && !is_same_folder(name, folder)) {
      fail("the model beside this adapter may have it merged in already; move the adapter away if so");
    }
    std::string base = resolve(name);
    const std::string revision = file.text("revision", "main");
    return base == name || revision == "main" || base.ends_with(revision) ? base
                                                                          : resolve(name + "@" + revision);
  });
}

void apply_adapter(const std::string& folder, DecoderConfig& config, Weights& weights) {
  const std::string config_path = adapter_config_path(folder);
  const ConfigFile settings = ConfigFile::read(config_path);
  with_place(config_path, [&] { refuse_lora_variants(settings); });
  const std::string path = adapter_weights_path(folder);
  if (const std::string pickle = std::filesystem::path(path).replace_extension(".bin");
      !std::filesystem::exists(path) && std::filesystem::exists(pickle)) {
    refuse_pickle(pickle);
  }
  const ArrayFile file(path);
  if (file.names().empty()) fail("{}: holds no weights; save the adapter again", path);
  weights.add_file(config_path);
  weights.add_file(path);

  // Either of two tied tables may be replaced alone, so each needs a name of its own.
  const ModuleNames& names = config.names;
  const std::string embeddings = names.token_embeddings + ".weight";
  const std::string head = names.head + ".weight";
  for (const auto& [from, to] : {std::pair(embeddings, head), std::pair(head, embeddings)}) {
    if (config.tied_head && !weights.contains(to))
      weights.add(to, {[tensor = weights.peek(from)] { return tensor; }});
  }

  const auto is_saved = [&](const std::string& name) {
    return std::ranges::any_of(file.names(), [&](const std::string& stored) {
      return weight_name(unwrapped(stored), names) == name;
    });
  };
  const auto flag_of = [&](const char* name) {
    return with_place(config_path, [&] { return settings.flag(name, false); });
  };
  const bool is_dora = flag_of("use_dora");
  const bool stays_tied = config.tied_head && flag_of("ensure_weight_tying");
  for (const std::string& module : {names.token_embeddings, names.head}) {
    if (names_module(settings, "modules_to_save", module) && !is_saved(module + ".weight"))
      fail("{}: lacks {}, which modules_to_save names; save the adapter again", path, module);
  }

  for (const std::string& stored : file.names()) {
    if (is_of_other_tower(weight_name(unwrapped(stored), names))) continue;
    if (is_spare_copy(stored, file) || (is_dora && stored.ends_with(kLengthsEnding))) continue;
    if (const std::optional<UpdateName> found = as_update(stored)) {
      const std::string module = module_of(*found);
      std::string name = weight_name(module, names);
      LowRank update = read_update(file, *found, is_dora);
      const auto set_scale = [&](const std::string& target, std::size_t updates) {
        update.scale = with_place(config_path, [&] {
          if (!stays_tied || name != names.head) check_targeted(settings, target);
          return lora_scale_of(settings, target, update.down.shape[0] / updates);
        });
      };
      if (const ExpertsSpec* experts = experts_beside(name, config)) {
        const std::string layer = fmt::format("{}.{}.", names.layers, layer_of(name).value_or(0));
        if (name.ends_with(".experts") && !is_dora) {
          const std::string stack = stack_updated_by(*experts, config.width, update);
          set_scale(fmt::format("{}.{}", module, stack), experts->count);
          adapt_experts(*experts, layer, stack, update, weights);
          continue;
        }
        if (name == layer + "mlp.gate") name = layer + experts->router.module;  // Mixtral's has an older name
      }
      set_scale(module, 1);
      if (stays_tied && name == names.token_embeddings && !is_saved(names.head + ".lora_A.weight"))
        weights.adapt(head, update);
      weights.adapt(name + ".weight", std::move(update));
      continue;
    }
    const Tensor tensor = file.get(stored);
    if (stored.find(".lora_") != std::string::npos)
      fail("{}: this kind of LoRA is not supported; merge it with peft's merge_and_unload()", tensor.place);
    const std::string full_name = unwrapped(stored);
    const std::string name = weight_name(full_name, names);
    const auto load = [tensor] { return Tensor(tensor); };
    weights.replace(name, {load});
    if (name != embeddings && name != head) continue;

    // Fine-tuning often adds tokens, and then saves the larger tables. Only modules_to_save unties them.
    if (tensor.shape.size() == 2) config.vocabulary = tensor.shape[0];
    const std::string& twin = name == head ? embeddings : head;
    const bool unties =
        !stays_tied && names_module(settings, "modules_to_save", full_name.substr(0, full_name.rfind('.')));
    if (config.tied_head && !unties && !is_saved(twin)) weights.replace(twin, {load});
  }
}

}  // namespace tessera
