#include "model/feed_forwards/dense.h"

namespace tessera {

Dense::Dense(const DenseSpec& spec, const Modules& layer)
    : in_(layer.within(spec.module)
              .linears(spec.in, std::vector(spec.gated ? 2 : 1, spec.width), spec.bias,
                       spec.gated ? Activation::none : spec.activation)),
      out_(&layer.within(spec.module).linear(spec.out, {spec.width, layer.width, spec.bias})),
      gate_(spec.gated ? spec.activation : Activation::none) {}

Rows Dense::hidden(Rows in, Scratch& scratch) const {
  const Rows wide = in_.apply(in, scratch.wide, scratch);
  if (gate_ == Activation::none) return wide;
  const Rows gates = wide.columns(0, wide.width / 2);
  layer_kernels().gate(gates, wide.columns(gates.width, gates.width), gate_);
  return gates;
}

void Dense::apply(const Step& step) const {
  step.for_each_block([&](const Block& block) {
    step.residual.add(*out_, hidden(step.input(block), block.scratch), block.of(step.pass.x()),
                      block.scratch);
  });
}

std::unique_ptr<FeedForward> open_feed_forward(const DenseSpec& spec, const Modules& layer) {
  return std::make_unique<Dense>(spec, layer);
}

}  // namespace tessera
