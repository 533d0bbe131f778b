// LoRA adapters as peft saves them. The base's matrices stay as they are, and each update is computed beside
// its matrix. Whole tensors in the adapter (modules_to_save, trained biases) replace the base's.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/user_regex.h"
#include "hub/hub_cache.h"
#include "model/config_file.h"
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

// peft gains variants with every release, so any field that is not known to be harmless is refused.
void refuse_variants(const ConfigFile& file) {
  file.require("peft_type", {"LORA"});
  file.require("task_type", {"CAUSAL_LM"});
  // The others, such as PiSSA, change the base's weights as they start.
  file.require("init_lora_weights", {true, false, "gaussian", "eva", "orthogonal"});
  Json others = Json::object();
  for (const auto& item : file.json().items()) {
    if (!item.key().starts_with("unsloth_"))
      others[item.key()] = item.value();  // notes on how it was trained
  }
  ConfigFile(others).refuse_all_but({"alpha_pattern",
                                     "auto_mapping",
                                     "base_model_name_or_path",
                                     "bias",
                                     "ensure_weight_tying",
                                     "eva_config",
                                     "exclude_modules",
                                     "fan_in_fan_out",
                                     "inference_mode",
                                     "init_lora_weights",
                                     "layers_pattern",
                                     "layers_to_transform",
                                     "lora_alpha",
                                     "lora_dropout",
                                     "megatron_core",
                                     "modules_to_save",
                                     "peft_type",
                                     "peft_version",
                                     "qalora_group_size",
                                     "r",
                                     "rank_pattern",
                                     "revision",
                                     "runtime_config",
                                     "target_modules",
                                     "task_type",
                                     "use_dora",
                                     "use_rslora"});
}

bool ends_in_modules(std::string_view module, std::string_view ending) {
  return module == ending || module.ends_with(fmt::format(".{}", ending));
}

// The key of rank_pattern or alpha_pattern that names the module: a regex for the end of its name. peft takes
// the first, but sorts them as it saves, so it is not known which of two the training used.
std::optional<std::string> pattern_for(const ConfigFile& patterns, std::string_view module) {
  std::optional<std::string> found;
  for (const auto& pattern : patterns.json().items()) {
    const std::string& key = pattern.key();
    const auto matches = [&] {
      return UserRegex(fmt::format("(.*\\.)?({})", key), UserRegex::Match::whole).matches(module);
    };
    if (!with_place("the pattern " + key, matches)) continue;
    if (found && patterns.json()[*found] != pattern.value()) {
      fail("the patterns {} and {} both match {}; keep one", *found, key, module);
    }
    found = key;
  }
  return found;
}

// The first number in a module's name.
std::optional<std::size_t> layer_of(std::string_view module) {
  const std::size_t at = std::min(module.find_first_of("0123456789"), module.size());
  std::size_t layer = 0;
  const auto parsed = std::from_chars(module.data() + at, module.data() + module.size(), layer);
  return parsed.ec == std::errc() ? std::optional(layer) : std::nullopt;
}

// Whether a field names the module: as a list of the endings of names, or as a regex for a whole name.
bool names_module(const ConfigFile& file, std::string_view field, std::string_view module) {
  const Json* names = file.find(field);
  if (names == nullptr) return false;
  if (names->is_string()) {
    return *names == "all-linear" || with_place(std::string(field), [&] {
      return UserRegex(names->get<std::string>(), UserRegex::Match::whole).matches(module);
    });
  }
  return std::ranges::any_of(*names, [&](const Json& name) {
    return name.is_string() && ends_in_modules(module, name.get<std::string>());
  });
}

// peft passes over the weights of a module that the config leaves out.
void check_targeted(const ConfigFile& file, std::string_view module) {
  const auto require = [&](bool is_included, std::string_view name) {
    if (!is_included) fail("{} leaves out {}, which the weights adapt; save the adapter again", name, module);
  };
  const Json targets = file.json().value("target_modules", Json());
  require(targets.empty() || names_module(file, "target_modules", module), "target_modules");
  require(!names_module(file, "exclude_modules", module), "exclude_modules");

  // A target that is named in full is adapted in any layer. A single number is a range of one item.
  const auto* layers = file.find("layers_to_transform");
  const std::optional<std::size_t> layer = layer_of(module);
  if (layers == nullptr || layers->empty() || !layer || std::ranges::count(targets, Json(module)) != 0)
    return;
  require(std::ranges::count(*layers, Json(*layer)) != 0, "layers_to_transform");
}

float scale_of(const ConfigFile& file, std::string_view module, std::size_t stored_rank) {
  const auto setting_for = [&](const char* patterns, const char* name) {
    const ConfigFile section = file.section(patterns);
    const std::optional<std::string> key = pattern_for(section, module);
    return key ? section.positive(*key) : file.positive(name, 8);
  };
  const double rank = setting_for("rank_pattern", "r");
  if (static_cast<double>(stored_rank) != rank)
    fail("r is {}, but the weights of {} have the rank {}; save the adapter again", rank, module,
         stored_rank);
  return static_cast<float>(setting_for("alpha_pattern", "lora_alpha") /
                            (file.flag("use_rslora", false) ? std::sqrt(rank) : rank));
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
  with_place(config_path, [&] { refuse_variants(settings); });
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
      const std::string module = unwrapped(found->stem);
      const std::string name = weight_name(module, names);
      LowRank update = read_update(file, *found, is_dora);
      update.scale = with_place(config_path, [&] {
        if (!stays_tied || name != names.head) check_targeted(settings, module);
        return scale_of(settings, module, update.down.shape[0]);
      });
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
