// The GPT-2 architecture, with the names that transformers gives its weights.
#pragma once

#include <memory>

#include "model/checkpoint.h"
#include "model/gpt2_config.h"
#include "model/model.h"

namespace tessera {

std::unique_ptr<Model> make_gpt2(ModelInfo info, const Gpt2Config& config, Checkpoint checkpoint,
                                 Precision precision);

}  // namespace tessera
