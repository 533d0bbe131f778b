// The part of a layer that takes each token by itself. Each kind is a spec here, and a file that opens it.
// Names are those of transformers, and follow the spec's `module`.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/residual.h"

namespace tessera {

class FeedForward {
 public:
  virtual ~FeedForward() = default;

  // Adds its branch to the residual stream.
  virtual void apply(const Step& step) const = 0;
};

// out(activation(gate(x)) * up(x)), or without a gate out(activation(in(x))).
struct DenseSpec {
  std::string module = "mlp";
  std::vector<std::string> in = {"gate_proj", "up_proj"};  // or one that fuses them, or that has no gate
  std::string out = "down_proj";
  std::size_t width = 0;
  bool gated = true;
  bool bias = false;
  Activation activation = Activation::silu;
  float limit = 0;  // gpt-oss bounds both halves by this, and adds 1 to the second; 0 for neither
};

// How a token's experts are chosen and weighted. Names follow the layer's.
struct RouterSpec {
  std::string module = "mlp.gate";
  bool bias = false;
  bool sigmoid = false;    // gives the scores, in place of a softmax
  std::string correction;  // a tensor that is added to the scores, for the choice alone; empty for none
  std::size_t groups = 1;  // Experts come only from the groups whose best two score highest.
  std::size_t active_groups = 1;
  bool normalize = true;  // the chosen weights add up to 1, before the scales
  float scale = 1;
  std::string expert_scales;  // a tensor with a further factor for each expert; empty for none
  std::string input_gain;     // the router has a norm of its own, with this tensor / sqrt(width) as its gain
};

// A mixture of experts. They are stored as a module each, or in stacks with an axis for the expert.
struct ExpertsSpec {
  std::size_t count = 0;
  std::size_t active = 0;
  RouterSpec router;
  DenseSpec expert;
  ResidualSpec around_experts;
  bool interleaved = false;  // a stack of gates and values gives them in turns

  std::optional<DenseSpec> shared;  // an expert for every token
  ResidualSpec around_shared;
  std::string shared_gate;  // a module whose sigmoid weights it; empty for none
};

// Fused stacks may be either way round. At most one of the two is square, so the other tells.
inline bool has_inputs_first(const ExpertsSpec& spec, std::size_t width, const MatrixView& gate_up,
                             const MatrixView& down) {
  const std::size_t fused_width = 2 * spec.expert.width;
  return fused_width == width ? down.columns == width : gate_up.columns == fused_width;
}

// Gemma 4 gives each layer an embedding of the token, which the residual stream gates.
struct LayerInputSpec {
  std::size_t layer = 0;
  std::size_t layers = 0;
  std::size_t vocabulary = 0;
  std::size_t width = 0;
  Activation activation = Activation::none;
  ResidualSpec around = {.out_norm = "post_per_layer_input_norm"};
};

using FeedForwardSpec = std::variant<std::monostate, DenseSpec, ExpertsSpec>;

inline std::unique_ptr<FeedForward> open_feed_forward(std::monostate, const Modules&) { return nullptr; }
std::unique_ptr<FeedForward> open_feed_forward(const DenseSpec& spec, const Modules& layer);
std::unique_ptr<FeedForward> open_feed_forward(const ExpertsSpec& spec, const Modules& layer);
std::unique_ptr<FeedForward> open_feed_forward(const LayerInputSpec& spec, const Modules& layer);

}  // namespace tessera
