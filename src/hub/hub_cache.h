// Hub names such as "openai-community/gpt2", looked up in the local Hugging Face cache.
#pragma once

#include <string>

namespace tessera {

// `name` itself if that path exists, else the cached folder of the hub model. Failing both, the error gives
// the download command.
std::string resolve_model_path(const std::string& name);

}  // namespace tessera
