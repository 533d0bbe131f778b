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

// Those that exist, in order.
Paths find_numbered_files(const std::string& path, TokenFormat format);

// Removes those of an earlier run, or refuses to without `force`.
void replace_numbered_files(Outputs& outputs, const std::string& path, TokenFormat format, bool force);

// A file and a numbered set of the same name would share a manifest. Fails if the other cannot be read right
// without it.
void refuse_taking_manifest(const std::string& manifest, TokenFormat format, bool is_numbered);

// An index or a manifest must not stay beside other ids than those that it describes.
void remove_stale_descriptions(Outputs& outputs, const std::string& ids, TokenFormat format, Log& log);

}  // namespace tessera
