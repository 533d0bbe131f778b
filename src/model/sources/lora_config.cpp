#include "model/sources/lora_config.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "base/error.h"
#include "base/user_regex.h"

namespace tessera {
namespace {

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

}  // namespace

void refuse_lora_variants(const ConfigFile& file) {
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
                                     "target_parameters",
                                     "task_type",
                                     "use_dora",
                                     "use_rslora"});
}

std::optional<std::size_t> layer_of(std::string_view module) {
  const std::size_t at = std::min(module.find_first_of("0123456789"), module.size());
  std::size_t layer = 0;
  const auto parsed = std::from_chars(module.data() + at, module.data() + module.size(), layer);
  return parsed.ec == std::errc() ? std::optional(layer) : std::nullopt;
}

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

void check_targeted(const ConfigFile& file, std::string_view module) {
  if (names_module(file, "target_parameters", module) ||
      names_module(file, "target_parameters", fmt::format("{}.weight", module)))
    return;
  const auto require = [&](bool is_included, std::string_view name) {
    if (!is_included) fail("{} leaves out {}, which the weights adapt; save the adapter again", name, module);
  };
  const Json targets = file.json().value("target_modules", Json());
  require((targets.empty() && !file.has("target_parameters")) || names_module(file, "target_modules", module),
          "target_modules");
  require(!names_module(file, "exclude_modules", module), "exclude_modules");

  // A target that is named in full is adapted in any layer. A single number is a range of one item.
  const auto* layers = file.find("layers_to_transform");
  const std::optional<std::size_t> layer = layer_of(module);
  if (layers == nullptr || layers->empty() || !layer || std::ranges::count(targets, Json(module)) != 0)
    return;
  require(std::ranges::count(*layers, Json(*layer)) != 0, "layers_to_transform");
}

float lora_scale_of(const ConfigFile& file, std::string_view module, std::size_t stored_rank) {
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

}  // namespace tessera
