// Checkpoints of one model store its weights in different ways. This brings them into one layout, so that a
// tensor of one can stand in for that of another.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/decoder_config.h"
#include "model/weights.h"

namespace tessera {

struct CommonTensor {
  std::function<WeightMatrix()> get;  // [outputs, inputs], or one row. It may make a copy.
  std::size_t bytes = 0;              // as stored, with the update
  std::optional<LowRank> update;
};

// By GGUF's names. Each expert has tensors of its own, such as "blk.0.ffn_up_exps.7.weight".
using CommonTensors = std::map<std::string, CommonTensor>;

// Of the weights with these stored names. `config` is changed to fit. GGUF's mixers stay in the converter's
// order, unless they are to be `as_in_transformers`.
CommonTensors in_common_layout(const Weights& weights, const std::vector<std::string>& names,
                               bool as_in_transformers, DecoderConfig& config);

}  // namespace tessera
