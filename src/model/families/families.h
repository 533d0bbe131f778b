// A family maps the fields and tensor names of one `model_type` onto the decoder. Fallbacks are the defaults
// of transformers.
#pragma once

#include <functional>
#include <vector>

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

std::size_t count_layers(const ConfigFile& file);

// Llama's attention and MLP, with no biases and no RoPE yet.
AttentionSpec read_attention(const ConfigFile& file);
DenseSpec read_dense(const ConfigFile& file);

// Layers that are all alike, with RMSNorm before each branch.
DecoderConfig llama_like(const ConfigFile& file, const MixerSpec& mixer, const FeedForwardSpec& feed_forward);

// For each layer, whether layer_types calls it `other` rather than "full_attention". Without that field,
// `by_default` tells.
std::vector<bool> layers_of_type(const ConfigFile& file, std::string_view other,
                                 const std::function<bool(std::size_t layer)>& by_default);

// Those of the type "sliding_attention" see only `sliding_window` tokens.
void read_sliding_layers(const ConfigFile& file, const std::function<bool(std::size_t layer)>& by_default,
                         DecoderConfig& config);

// RoPE's settings as one object, whether transformers 4 or 5 wrote them.
ConfigFile rope_parameters(const ConfigFile& file);

// Only some families can leave a part of each head unturned.
enum class PartialRope : bool { refused, allowed };
Rope read_rope(const ConfigFile& parameters, std::size_t head_width,
               PartialRope partial = PartialRope::refused);

// Sliding layers have a RoPE of their own, and rope_scaling is for those that see the whole context.
void read_rope_by_layer_type(const ConfigFile& file, double full_theta, double sliding_theta,
                             DecoderConfig& config);

// Llama's attention with its RoPE.
AttentionSpec rotary_attention(const ConfigFile& file, PartialRope partial = PartialRope::refused);

}  // namespace tessera
