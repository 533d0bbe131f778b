// The arithmetic of one transformer layer, in three steps. Only the second looks across tokens.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/attention.h"
#include "model/modules.h"

namespace tessera {

// One thread's scratch space.
struct LayerScratch {
  LinearScratch linear;
  Buffer<float> attention;
  RowBuffer normed;
  RowBuffer wide;
  RowBuffer branch;
};

// What attention reads, with a row for each row of the batch. Each head of keys and values is packed by
// itself, once for all the heads of queries that share it.
struct Projections {
  Rows queries;
  std::vector<Rows> keys;
  std::vector<Rows> values;
};

class Layer {
 public:
  // The config and the table must outlive it.
  Layer(const DecoderConfig& config, std::size_t index, Weights& weights, const RotaryTable& rotary);

  // Gives `x`, whose tokens are at `positions` of their sequences, its rows of `out` from `first` on.
  void project(Rows x, std::span<const std::uint32_t> positions, const Projections& out, std::size_t first,
               LayerScratch& scratch) const;

  // One group of heads of the sequence at `rows`. Its last tokens get a row of `attended` each.
  void attend(const Projections& projections, std::span<const std::uint32_t> rows, std::size_t group,
              Rows attended, LayerScratch& scratch) const;

  // Adds the attention's output and the MLP's to `x`.
  void finish(Rows attended, Rows x, LayerScratch& scratch) const;

  std::vector<Linear*> linears();

 private:
  std::optional<Norm> open_norm(Weights& weights, const std::string& name, std::size_t width) const;
  std::vector<Linear> open_parts(Weights& weights, const std::vector<std::string>& names,
                                 const std::vector<std::size_t>& widths, bool has_bias,
                                 Activation activation) const;

  const DecoderConfig& config_;
  const RotaryTable& rotary_;
  std::size_t index_;
  std::string prefix_;
  std::optional<Norm> attention_norm_;
  std::vector<Linear> query_key_value_;
  std::optional<Norm> query_norm_;
  std::optional<Norm> key_norm_;
  Linear attention_out_;
  std::optional<Norm> attention_out_norm_;
  std::optional<Norm> mlp_norm_;
  std::vector<Linear> mlp_in_;
  Linear mlp_out_;
  std::optional<Norm> mlp_out_norm_;
};

}  // namespace tessera
