#include "model/feed_forwards/dense.h"

#include <algorithm>
#include <utility>

namespace tessera {

Dense::Dense(const DenseSpec& spec, const Modules& layer)
    : Dense{spec,
            layer.within(spec.module)
                .linears(spec.in, std::vector(spec.gated ? 2 : 1, spec.width), spec.bias,
                         spec.gated ? Activation::none : spec.activation),
            layer.within(spec.module).linear(spec.out, {spec.width, layer.width, spec.bias}),
            /*interleaved=*/false} {}

Dense::Dense(const DenseSpec& spec, Linears in, const Linear& out, bool interleaved)
    : in_(std::move(in)),
      out_(&out),
      gate_(spec.gated ? spec.activation : Activation::none),
      limit_(spec.limit),
      interleaved_(interleaved) {}

Rows Dense::hidden(Rows in, Scratch& scratch) const {
  const Rows wide = in_.apply(in, scratch.wide, scratch);
  if (gate_ == Activation::none) return wide;
  const Rows gates = wide.head(0, wide.width / 2);
  const Rows values = wide.head(1, gates.width);
  for (std::size_t row = 0; interleaved_ && row < wide.count; ++row) {
    scratch.kernel.clear();
    scratch.kernel.append(wide.row(row));
    for (std::size_t i = 0; i < gates.width; ++i) {
      gates[row][i] = scratch.kernel[2 * i];
      values[row][i] = scratch.kernel[2 * i + 1];
    }
  }
  for (std::size_t row = 0; limit_ != 0 && row < wide.count; ++row) {
    for (float& gate : gates.row(row)) gate = std::min(gate, limit_);
    for (float& value : values.row(row)) value = std::clamp(value, -limit_, limit_) + 1;
  }
  layer_kernels().gate(gates, values, gate_);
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
