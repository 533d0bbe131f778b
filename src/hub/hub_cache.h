// Hub names such as "openai-community/gpt2", looked up in the local Hugging Face cache.
#pragma once

#include <string>

namespace tessera {

// The path itself if it exists, else the cached folder of the hub model, which may be NAME@REVISION.
// Failing both, the error gives the download command. NAME:Q4_K_M is a GGUF file in such a folder, and any
// part of a split GGUF file stands for the first.
std::string resolve_model_path(const std::string& given);

// Likewise for a dataset, except that what may as well be the path of a file is returned as it is.
std::string resolve_dataset_path(const std::string& name);

// For a repository's folder in the cache, its current snapshot. For any other path, that path.
std::string current_snapshot(const std::string& path);

}  // namespace tessera
