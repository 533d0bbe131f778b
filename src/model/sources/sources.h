// The files that weights come from.
#pragma once

#include <string>

#include "model/decoder_config.h"
#include "model/weights.h"
#include "tensor/gguf.h"

namespace tessera {

// A folder as transformers saves it: one safetensors file, or several with an index.
bool has_checkpoint(const std::string& folder);
Weights read_checkpoint(const std::string& folder, const DecoderConfig& config);

// What Weights calls a tensor that transformers saved: without the trunk, or what wrappers put in front.
std::string weight_name(std::string stored, const ModuleNames& names);

// Refuses a file, or a folder's file, that PyTorch saved as a pickle.
void refuse_pickle(const std::string& path);

// If the file is the first of several, this reads the others too.
Weights read_gguf_weights(const GgufFile& file);

// Most architectures have the norm that transformers calls post_attention_layernorm as ffn_norm.
std::string gguf_name(std::string_view name, bool has_post_attention_norm);

// A folder as peft saves it.
bool has_adapter(const std::string& folder);
std::string base_of_adapter(const std::string& folder, const std::string& chosen);  // `chosen` may be empty
void apply_adapter(const std::string& folder, DecoderConfig& config, Weights& weights);

}  // namespace tessera
