// The part of a layer that takes each token by itself. Each kind is a spec here, and a file that opens it.
// Names are those of transformers, and follow the spec's `module`.
#pragma once

#include <cstddef>
#include <memory>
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
};

using FeedForwardSpec = std::variant<DenseSpec>;

std::unique_ptr<FeedForward> open_feed_forward(const DenseSpec& spec, const Modules& layer);

}  // namespace tessera
