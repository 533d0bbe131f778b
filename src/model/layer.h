// The arithmetic of one transformer layer, in three steps. Only the second looks across tokens.
#pragma once

#include <span>
#include <string>

#include "model/attention.h"
#include "model/decoder_config.h"
#include "model/modules.h"

namespace tessera {

// One thread's scratch space.
struct LayerScratch {
  Matmul matmul;
  Attention attention;
  RowBuffer normed;
  RowBuffer inner;
};

class Layer {
 public:
  // Its modules' names begin with `prefix`. The config must outlive it.
  Layer(const DecoderConfig& config, std::size_t index, const WeightSource& weights,
        const std::string& prefix);

  // Gives each row of `x` its queries, keys and values, side by side in `qkv`.
  void project(Rows x, Rows qkv, LayerScratch& scratch) const;

  // One head of the sequence at `rows` of `qkv`. Its last tokens get a row of `attended` each.
  void attend(Rows qkv, std::span<const std::uint32_t> rows, std::size_t head, Rows attended,
              LayerScratch& scratch) const;

  // Adds the attention's output and then the MLP's to `x`.
  void finish(Rows attended, Rows x, LayerScratch& scratch) const;

  std::vector<Linear*> linears() { return {&mlp_in_, &mlp_out_, &query_key_value_, &attention_out_}; }

 private:
  const DecoderConfig& config_;
  float attention_scale_;
  LayerNorm attention_norm_;
  Linear query_key_value_;
  Linear attention_out_;
  LayerNorm mlp_norm_;
  Linear mlp_in_;
  Linear mlp_out_;
};

}  // namespace tessera
