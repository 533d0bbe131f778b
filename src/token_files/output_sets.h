// The names of numbered token files, and what an earlier run may have left under an output's names.
#pragma once

#include <cstddef>
#include <string>

#include "base/log.h"
#include "base/outputs.h"
#include "token_files/token_format.h"

namespace tessera {

// "train.bin" gives "train_000012.bin".
std::string numbered_path(const std::string& path, TokenFormat format, std::size_t number);

// Removes those of an earlier run, or refuses to without `force`.
void replace_numbered_files(Outputs& outputs, const std::string& path, TokenFormat format, bool force);

// An index or a manifest must not stay beside other ids than those that it describes.
void remove_stale_descriptions(Outputs& outputs, const std::string& ids, TokenFormat format, Log& log);

}  // namespace tessera
