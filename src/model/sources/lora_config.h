// What adapter_config.json says. Errors name no place.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "model/config_file.h"

namespace tessera {

// peft gains variants with every release, so any field that is not known to be harmless is refused.
void refuse_lora_variants(const ConfigFile& file);

// The first number in a module's name.
std::optional<std::size_t> layer_of(std::string_view module);

// Whether a field names the module: as a list of the endings of names, or as a regex for a whole name.
bool names_module(const ConfigFile& file, std::string_view field, std::string_view module);

// peft passes over the weights of a module, or a stack of experts, that the config leaves out.
void check_targeted(const ConfigFile& file, std::string_view module);

// The factor of its update. Fails if the config gives another rank.
float lora_scale_of(const ConfigFile& file, std::string_view module, std::size_t stored_rank);

}  // namespace tessera
