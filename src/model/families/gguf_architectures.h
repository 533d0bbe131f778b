// GGUF's metadata is respelled as the config.json that it came from, and read by the same families. Where the
// metadata is silent, llama.cpp's rules apply.
#pragma once

#include <cstddef>

#include "model/config_file.h"
#include "model/weights.h"

namespace tessera {

struct GgufModel {
  const ConfigFile& metadata;  // the keys lack the architecture's name
  const Weights& weights;      // by GGUF's names
  Json& fields;                // those that all architectures share are there already
};

using Respelling = void(const GgufModel& model);
Respelling respell_deepseek2, respell_gemma2, respell_gemma3, respell_gemma4, respell_glm4_moe, respell_gpt2,
    respell_gpt_neox, respell_gpt_oss, respell_granite, respell_lfm2, respell_llama, respell_mistral3,
    respell_nemotron_h, respell_olmo2, respell_olmoe, respell_phi3, respell_qwen3_5, respell_smollm3;

// The rest is what they share.

// Some keys hold one number for all layers, or a list with a number for each.
std::size_t size_in_layer(const ConfigFile& metadata, const char* key, std::size_t layer,
                          std::size_t least = 1);

// The number that such a key has wherever it is not 0, or else 1.
std::size_t one_size(const GgufModel& model, const char* key);

// A layer is of the type `marked` where the key's number is `mark`.
Json layer_types_by(const GgufModel& model, const char* key, std::size_t mark, const char* marked);

// 0 stands for an absent value.
void copy_unless_zero(const GgufModel& model, const char* key, const char* field);

// The share of a head that RoPE turns.
double rotary_share(const GgufModel& model);

// The fields of DeepSeek's router, and of its shared experts.
void respell_sigmoid_experts(const GgufModel& model);

}  // namespace tessera
