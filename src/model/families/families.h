// A family maps the fields and tensor names of one `model_type` onto the decoder. Fallbacks are the defaults
// of transformers.
#pragma once

#include <functional>

#include "model/config_file.h"
#include "model/decoder_config.h"
#include "model/weights.h"
#include "tensor/gguf.h"

namespace tessera {

// Chooses the family. Other architectures, and fields that cannot be honoured, are refused by name.
DecoderConfig read_decoder_config(const ConfigFile& file);

// The same from GGUF's metadata. Only these errors name a place.
DecoderConfig gguf_config(const GgufFile& file, Weights& weights);

using Family = DecoderConfig(const ConfigFile& file);
Family gpt2_config, gpt_neox_config, llama_config, mistral_config, qwen2_config, qwen3_config, gemma2_config,
    gemma3_config, phi3_config, olmo2_config;

// The rest is what families share.

// The sizes that all but GPT-2 spell alike.
DecoderConfig read_sizes(const ConfigFile& file);

// Llama with no biases and no RoPE yet: RMSNorm before each branch, grouped queries and a gated MLP.
DecoderConfig llama_like(const ConfigFile& file);

// The layers that see only `sliding_window` tokens. Without layer_types, `by_default` chooses them.
void read_sliding_layers(const ConfigFile& file, const std::function<bool(std::size_t layer)>& by_default,
                         DecoderConfig& config);

// RoPE's settings as one object, whether transformers 4 or 5 wrote them.
ConfigFile rope_parameters(const ConfigFile& file);

// Only some families can leave a part of each head unturned. This may lower config.positions.
enum class PartialRope : bool { refused, allowed };
Rope read_rope(const ConfigFile& parameters, DecoderConfig& config,
               PartialRope partial = PartialRope::refused);

}  // namespace tessera
