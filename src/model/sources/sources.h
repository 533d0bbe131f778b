// The files that weights come from.
#pragma once

#include <string>
#include <vector>

#include "model/decoder_config.h"
#include "model/weights.h"
#include "tensor/array_file.h"
#include "tensor/gguf.h"

namespace tessera {

// A folder as transformers saves it: one safetensors file, or several with an index.
bool has_checkpoint(const std::string& folder);
Weights read_checkpoint(const std::string& folder, DecoderConfig& config);

// Gives the weights the names and shapes of transformers, or fits the config to them. Errors name no place.
void undo_mlx_conversion(ArrayIndex& tensors, DecoderConfig& config);

// What Weights calls a tensor that transformers saved: without the trunk, or what wrappers put in front.
std::string weight_name(std::string stored, const ModuleNames& names);

// Refuses a file, or a folder's file, that PyTorch saved as a pickle.
void refuse_pickle(const std::string& path);

// If the file is the first of several, this reads the others too. `also_quantizes` is as in ModelInfo.
Weights read_gguf_weights(const GgufFile& file, std::vector<std::string>& also_quantizes);

// Turns the names that a model's modules ask for into GGUF's.
Weights::Spelling gguf_spelling(const DecoderConfig& config);

// Fits the config of a family, and the names of the weights, to what llama.cpp's converter has made of them.
void follow_converter(double rope_magnitude, Weights& weights, DecoderConfig& config);

// Two of its changes: it stores -exp(A_log), and splits Granite's fused MLP.
Tensor as_a_log(const MatrixView& rates);
void split_shared_mlp(LayerSpec& layer);

// A folder as peft saves it.
bool has_adapter(const std::string& folder);
std::string base_of_adapter(const std::string& folder, const std::string& chosen);  // `chosen` may be empty
void apply_adapter(const std::string& folder, DecoderConfig& config, Weights& weights);

// An adapter's names do not say which of a layer's stacks of experts an update is for, but its shapes do.
std::string stack_updated_by(const ExpertsSpec& experts, std::size_t width, const LowRank& update);
void adapt_experts(const ExpertsSpec& experts, const std::string& layer, const std::string& stack,
                   const LowRank& update, Weights& weights);

}  // namespace tessera
