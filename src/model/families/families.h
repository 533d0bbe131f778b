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
Family deepseek_v3_config, gemma2_config, gemma3_config, gemma4_config, glm4_moe_config, gpt2_config,
    gpt_neox_config, gpt_oss_config, granite_config, granite_hybrid_config, lfm2_config, llama_config,
    ministral3_config, mistral_config, mixtral_config, nemotron_h_config, olmo2_config, olmo3_config,
    olmoe_config, phi3_config, qwen2_config, qwen2_5_vl_config, qwen3_config, qwen3_5_config,
    qwen3_5_moe_config, qwen3_moe_config, qwen3_next_config, qwen3_vl_config, qwen3_vl_moe_config,
    smollm3_config;

// Of a multimodal checkpoint. Any other config gives itself.
ConfigFile text_model_of(const ConfigFile& file);

// The rest is what families share.

std::size_t count_layers(const ConfigFile& file);
void require_multiple(std::size_t whole, std::string_view whole_name, std::size_t part,
                      std::string_view part_name);

// Llama's attention and MLP, with no biases and no RoPE yet.
AttentionSpec read_attention(const ConfigFile& file);
DenseSpec read_dense(const ConfigFile& file);
AttentionSpec with_head_norms(AttentionSpec attention);  // of queries and keys

// Gated experts with a softmax router, and DeepSeek's router.
ExpertsSpec read_experts(const ConfigFile& file, std::string_view width_name);
RouterSpec read_sigmoid_router(const ConfigFile& file, const std::string& module, const ExpertsSpec& experts);

// Layers that are all alike, with RMSNorm before each branch.
DecoderConfig llama_like(const ConfigFile& file, const MixerSpec& mixer, const FeedForwardSpec& feed_forward);

// A norm after each branch too, embeddings that grow with the width, and a soft cap on the logits.
DecoderConfig with_gemma_norms_and_scales(const ConfigFile& file, DecoderConfig config);

// For each layer, whether layer_types calls it `other` rather than "full_attention". Without that field,
// `by_default` tells.
std::vector<bool> layers_of_type(const ConfigFile& file, std::string_view other,
                                 const std::function<bool(std::size_t layer)>& by_default);

// Those of the type "sliding_attention" see only `sliding_window` tokens.
void read_sliding_layers(const ConfigFile& file, const std::function<bool(std::size_t layer)>& by_default,
                         DecoderConfig& config);

// The same where use_sliding_window must be on as well.
void read_switched_sliding_layers(const ConfigFile& file,
                                  const std::function<bool(std::size_t layer)>& by_default,
                                  DecoderConfig& config);

// Those of the type "linear_attention" get `mixer`.
void read_recurrent_layers(const ConfigFile& file, const std::function<bool(std::size_t layer)>& by_default,
                           const MixerSpec& mixer, DecoderConfig& config);

// A checkpoint may go on with layers that predict further tokens.
void leave_out_further_layers(DecoderConfig& config, std::size_t count);

// How much YaRN lengthens queries and keys.
double yarn_gain(double factor, double weight);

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
