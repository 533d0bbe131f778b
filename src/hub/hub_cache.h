// Hub names such as "openai-community/gpt2", looked up in the local Hugging Face cache.
#pragma once

#include <string>

namespace tessera {

// `name` itself if that path exists, else the cached folder of the hub model, which may be NAME@REVISION.
// Failing both, the error gives the download command.
std::string resolve_model_path(const std::string& name);

// Likewise for a dataset, except that what may as well be the path of a file is returned as it is.
std::string resolve_dataset_path(const std::string& name);

// For a repository's folder in the cache, its current snapshot. For any other path, that path.
std::string current_snapshot(const std::string& path);

}  // namespace tessera
