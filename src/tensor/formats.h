// A reader for each kind of array file. Each takes the whole file; errors name no place.
#pragma once

#include <string_view>

#include "tensor/array_file.h"

namespace tessera {

Tensor read_npy(std::string_view bytes);
ArrayIndex index_npz(std::string_view bytes);
ArrayIndex index_safetensors(std::string_view bytes);

// That format has no magic number.
bool looks_like_safetensors(std::string_view bytes);

[[noreturn]] void refuse_pickle();
[[noreturn]] void refuse_type(std::string_view name);

}  // namespace tessera
