// The modules that have weights, and what opens them by name.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "linalg/matmul.h"
#include "model/kernels.h"
#include "model/pager.h"
#include "model/rotary.h"
#include "model/weights.h"
#include "model/workspace.h"

namespace tessera {

// What all of a model's modules have in common.
struct ModuleStyle {
  NormKind norm = NormKind::layer;
  float norm_epsilon = 0;
  float gain_offset = 0;  // is added to the stored gains
  bool norm_bias = false;
  bool inputs_first = false;  // matrices are stored [inputs, outputs]
};

struct Norm {
  NormKind kind;
  float epsilon;
  Buffer<float> gain;
  Buffer<float> bias;

  // Rows that are wider than the gain are cut into heads, and each is normalized by itself.
  void apply(Rows in, Rows out) const;
  void apply(Rows rows) const { apply(rows, rows); }
  void scale(float factor) { scale_rows({gain.data(), 1, gain.size()}, factor); }  // of one without a bias
};

// A row of weights for each token or position.
struct Embedding {
  WeightMatrix table;
  float scale = 1;

  // Fills `out` from that column of the row on.
  void look_up(std::size_t row, std::span<float> out, std::size_t column = 0) const;
};

class Linear {
 public:
  struct Options {
    std::size_t inputs;
    std::size_t outputs;
    bool has_bias = false;
    Activation activation = Activation::none;
    bool in_f32 = false;  // at any precision, for a router, whose choices a rounding could flip
  };

  // `weights` are [outputs, inputs], and `bias` may be empty.
  Linear(WeightMatrix weights, Buffer<float> bias, Activation activation = Activation::none,
         std::optional<LowRank> update = {}, bool in_f32 = false);

  std::size_t outputs() const { return weights_.view().rows; }
  const WeightMatrix& weights() const { return weights_; }

  // It must come before apply(). The weights are packed now if `may_copy`, and if that takes about as much
  // memory as it frees. Otherwise they stay in their file, and are widened a tile at a time.
  void prepare(const MatmulBackend& usual, bool may_copy);

  // Undoes prepare(), and unmaps the weights.
  void release() {
    packed_ = PackedMatrix();
    weights_.release();
  }

  // out = activation(in * weights + bias). With `accumulate`, what `out` held is part of the sum.
  void apply(Rows in, Rows out, Scratch& scratch, bool accumulate = false) const;
  Rows apply(Rows in, RowBuffer& buffer, Scratch& scratch) const {
    const Rows out = buffer.reset(in.count, outputs());
    apply(in, out, scratch);
    return out;
  }

 private:
  void pack(const MatmulBackend& backend);

  LayerKernels kernels_ = layer_kernels();
  WeightMatrix weights_;
  PackedMatrix packed_;
  Buffer<float> bias_;  // empty if there is neither a bias nor an activation
  Activation activation_;
  std::optional<LowRank> update_;
  bool in_f32_;
  Buffer<float> scales_;  // of the outputs, under DoRA
};

// Modules that read the same input, and write side by side. A checkpoint may fuse them into one.
struct Linears {
  std::vector<const Linear*> parts;

  void apply(Rows in, Rows out, Scratch& scratch) const;
  Rows apply(Rows in, RowBuffer& buffer, Scratch& scratch) const;
};

// Holds what a model's layers refer to.
struct ModuleStore {
  std::deque<Linear> linears;  // as they are opened, which is about the order in which a pass uses them
  std::deque<RotaryTable> rotaries;
  std::vector<WeightMatrix> token_tables;  // of which a pass reads only its tokens' rows
  Pager pager;                             // has the linears' weights in that order, and then the head
};

// Opens the modules whose names follow a prefix. A module's tensors are NAME.weight and NAME.bias.
struct Modules {
  Weights& weights;
  ModuleStore& store;
  ModuleStyle style;
  std::size_t width;  // of the residual stream
  std::string prefix;

  Modules within(const std::string& name) const {
    return {weights, store, style, width, prefix + name + "."};
  }

  Modules root() const { return {weights, store, style, width}; }

  // The place in the store, and in its pager, of the next Linear to be opened.
  std::size_t place() const { return store.linears.size(); }

  bool has(const std::string& tensor) const { return weights.contains(prefix + tensor); }
  Buffer<float> values(const std::string& tensor, const Shape& shape) const;
  Buffer<float> bias(const std::string& name, std::size_t size, bool has_bias) const;  // empty for none
  Norm norm(const std::string& name, std::size_t size) const;
  Norm plain_norm(std::size_t size) const;  // one that has no weights
  std::optional<Norm> norm_if_named(const std::string& name, std::size_t size) const;
  const Linear& linear(const std::string& name, const Linear::Options& options) const;

  // A module for each of `outputs`, or with one name a module that fuses them all.
  Linears linears(const std::vector<std::string>& names, const std::vector<std::size_t>& outputs,
                  bool has_bias, Activation activation = Activation::none) const;

  // Layers with equal RoPE share a table.
  RotaryTable& rotary(const Rope& rope) const;
};

}  // namespace tessera
