#include "model/mixers/convolution.h"

#include <span>
#include <vector>

#include "linalg/widen.h"
#include "model/mixers/mixer.h"

namespace tessera {
namespace {

// out(C * convolution(B * x)), where one module gives B, C and x.
class ShortConvolution final : public Mixer {
 public:
  ShortConvolution(const ConvolutionSpec& spec, const Modules& modules)
      : in_(modules.linear("in_proj", {modules.width, 3 * modules.width, spec.bias})),
        convolution_(modules, "conv", modules.width, spec.taps, spec.bias, Activation::none),
        out_(modules.linear("out_proj", {modules.width, modules.width, spec.bias})) {}

  Rows mix(const Step& step) const override {
    const std::size_t width = out_.outputs();
    const Rows all = step.allocate(3 * width);
    const Rows b = all.columns(0, width);
    const Rows mixed = step.allocate(width);
    const auto multiply = [](Rows rows, Rows factors) {
      layer_kernels().gate(rows, factors, Activation::none);
    };
    step.for_each_block([&](const Block& block) {
      in_.apply(step.input(block), block.of(all), block.scratch);
      multiply(block.of(b), block.of(all.columns(2 * width, width)));
    });
    step.for_each_block([&](const Block& block) {
      convolution_.apply(step.pass.batch(), b, block.first, block.of(mixed));
      multiply(block.of(mixed), block.of(all.columns(width, width)));
    });
    return mixed;
  }

  const Linear& output() const override { return out_; }

 private:
  const Linear& in_;
  CausalConvolution convolution_;
  const Linear& out_;
};

}  // namespace

CausalConvolution::CausalConvolution(const Modules& modules, const std::string& name, std::size_t channels,
                                     std::size_t taps, bool has_bias, Activation activation)
    : activation_(activation), bias_(modules.bias(name, channels, has_bias)) {
  const Buffer<float> stored = modules.values(name + ".weight", {channels, 1, taps});
  weights_ = buffer_.reset(taps, channels);
  widen(MatrixView::of(stored.data(), channels, taps, taps).transposed(), weights_.data, weights_.stride);
  if (bias_.empty()) bias_.append(std::vector<float>(channels));
}

void CausalConvolution::apply(const Batch& batch, Rows in, std::size_t first, Rows out) const {
  const LayerKernels kernels = layer_kernels();
  std::vector<const float*> recent(weights_.count);
  for (std::size_t i = 0; i < out.count; ++i) {
    std::size_t oldest = weights_.count;
    for (std::size_t row = first + i; oldest != 0 && row != Batch::kRoot; row = batch.parent(row))
      recent[--oldest] = in[row];
    kernels.weigh_rows(std::span(recent).subspan(oldest), weights_.range(oldest, weights_.count - oldest),
                       out.row(i));
    kernels.add_bias(out.range(i, 1), bias_.data(), activation_);
  }
}

std::unique_ptr<Mixer> open_mixer(const ConvolutionSpec& spec, const Modules& layer) {
  return std::make_unique<ShortConvolution>(spec, layer.within("conv"));
}

}  // namespace tessera
