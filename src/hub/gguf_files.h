// GGUF files as they are published: several quantizations in one repository, each perhaps in parts.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

// For a file named as llama-gguf-split names them, the first part, which has the metadata and must be
// there. Any other path gives itself.
std::string first_gguf_part(const std::string& path);

// The models in a folder and those below it, as sorted relative paths. Each is named by its first part.
std::vector<std::string> gguf_models_in(const std::filesystem::path& folder);

// Those that a tag names. It is a quantization such as Q4_K_M in either case, or a file's name.
std::vector<std::string> gguf_models_tagged(const std::vector<std::string>& models, std::string_view tag);

}  // namespace tessera
