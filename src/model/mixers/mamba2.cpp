// Mamba-2 (Dao and Gu, 2024). In the words of linear attention, B is the key, C the query and x the value.
#include <algorithm>
#include <cmath>
#include <vector>

#include "model/mixers/convolution.h"
#include "model/mixers/mixer.h"
#include "model/mixers/scan.h"

namespace tessera {
namespace {

class Mamba2 final : public Mixer {
 public:
  Mamba2(const Mamba2Spec& spec, const Modules& modules)
      : spec_(spec),
        inner_(spec.heads * spec.head_width),
        states_(spec.groups * spec.state_width),
        channels_(inner_ + 2 * states_),
        in_(modules.linear("in_proj", {modules.width, inner_ + channels_ + spec.heads, spec.bias})),
        convolution_(modules, "conv1d", channels_, spec.taps, spec.convolution_bias, spec.activation),
        step_bias_(modules.values("dt_bias", {spec.heads})),
        decay_rates_(modules.values("A_log", {spec.heads})),
        skips_(modules.values("D", {spec.heads})),
        gain_(modules.values("norm.weight", {inner_})),
        norm_(modules.plain_norm(spec.norm_each_group ? inner_ / spec.groups : inner_)),
        out_(modules.linear("out_proj", {inner_, modules.width, spec.bias})) {
    for (float& rate : decay_rates_) rate = -std::exp(rate);
  }

  Rows mix(const Step& step) const override {
    const Rows all = step.allocate(in_.outputs());
    const Rows gates = all.columns(0, inner_);
    const Rows steps = all.columns(inner_ + channels_, spec_.heads);
    const Rows decays = step.allocate(spec_.heads);
    step.for_each_block([&](const Block& block) {
      in_.apply(step.input(block), block.of(all), block.scratch);
      for (std::size_t row = block.first; row < block.first + block.count; ++row) {
        for (std::size_t head = 0; head < spec_.heads; ++head) {
          float& size = steps[row][head];
          size = std::clamp(softplus(size + step_bias_[head]), spec_.least_step, spec_.greatest_step);
          decays[row][head] = std::exp(decay_rates_[head] * size);
        }
      }
    });

    const Rows convolved = step.allocate(channels_);
    const Rows x = convolved.columns(0, inner_);
    const Rows b = convolved.columns(inner_, states_);
    const Rows c = convolved.columns(inner_ + states_, states_);
    step.for_each_block([&](const Block& block) {
      convolution_.apply(step.pass.batch(), all.columns(inner_, channels_), block.first, block.of(convolved));
    });

    const Rows y = all.columns(inner_, inner_);  // the convolution no longer needs these
    std::vector<ScanTask> tasks;
    for (std::size_t head = 0; head < spec_.heads; ++head) {
      const std::size_t group = head * spec_.groups / spec_.heads;
      tasks.push_back({c.head(group, spec_.state_width), b.head(group, spec_.state_width),
                       x.head(head, spec_.head_width), decays.head(head, 1), steps.head(head, 1),
                       y.head(head, spec_.head_width)});
    }
    scan_heads(step.pass.batch(), tasks, step.workspace);

    step.for_each_block([&](const Block& block) {
      for (std::size_t head = 0; head < spec_.heads; ++head)
        scale_rows(block.of(x).head(head, spec_.head_width), skips_[head]);
      add_rows(block.of(x), block.of(y));
      layer_kernels().gate(block.of(gates), block.of(y), Activation::silu);
      norm_.apply(block.of(gates));
      scale_columns(block.of(gates), gain_.data());
    });
    return gates;
  }

  const Linear& output() const override { return out_; }

 private:
  Mamba2Spec spec_;
  std::size_t inner_;
  std::size_t states_;
  std::size_t channels_;
  const Linear& in_;
  CausalConvolution convolution_;
  Buffer<float> step_bias_;
  Buffer<float> decay_rates_;
  Buffer<float> skips_;
  Buffer<float> gain_;
  Norm norm_;
  const Linear& out_;
};

}  // namespace

std::unique_ptr<Mixer> open_mixer(const Mamba2Spec& spec, const Modules& layer) {
  return std::make_unique<Mamba2>(spec, layer.within(spec.module));
}

}  // namespace tessera
