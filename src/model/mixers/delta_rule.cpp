// Gated DeltaNet (Yang, Kautz and Hatamizadeh, 2024), as Qwen 3.5 and Qwen3-Next have it.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <string>
#include <vector>

#include "model/mixers/convolution.h"
#include "model/mixers/mixer.h"
#include "model/mixers/scan.h"

namespace tessera {
namespace {

class DeltaRule final : public Mixer {
 public:
  DeltaRule(const DeltaRuleSpec& spec, const Modules& modules)
      : spec_(spec),
        keys_(spec.key_heads * spec.key_width),
        values_(spec.value_heads * spec.value_width),
        channels_(2 * keys_ + values_),
        convolution_(modules, "conv1d", channels_, spec.taps, false, spec.activation),
        step_bias_(modules.values("dt_bias", {spec.value_heads})),
        decay_rates_(modules.values("A_log", {spec.value_heads})),
        query_norm_(modules.plain_norm(spec.key_width)),
        key_norm_(modules.plain_norm(spec.key_width)),
        norm_(modules.norm("norm", spec.value_width)),
        out_(modules.linear("out_proj", {values_, modules.width})) {
    // Each pair is two modules, or one that fuses them.
    const auto open_pair = [&](const char* fused, std::vector<std::string> names,
                               const std::vector<std::size_t>& widths) {
      if (spec.fused_by_head || (spec.as_in_gguf && modules.has(std::string(fused) + ".weight")))
        names = {fused};
      std::ranges::copy(modules.linears(names, widths, false).parts, std::back_inserter(in_.parts));
    };
    open_pair("in_proj_qkvz", {"in_proj_qkv", "in_proj_z"}, {channels_, values_});
    open_pair("in_proj_ba", {"in_proj_b", "in_proj_a"}, {spec.value_heads, spec.value_heads});
    for (float& rate : decay_rates_) rate = spec.as_in_gguf ? rate : -std::exp(rate);
    // Keys get the length 1, and queries 1 / sqrt(width). Their epsilon is added to a sum, and not to a mean.
    const auto width = static_cast<float>(spec.key_width);
    query_norm_.epsilon = key_norm_.epsilon = 1e-6F / width;
    query_norm_.scale(1 / width);
    key_norm_.scale(1 / std::sqrt(width));
  }

  Rows mix(const Step& step) const override {
    const std::size_t heads = spec_.value_heads;
    const Rows all = step.allocate(channels_ + values_ + 2 * heads);
    const Rows gates = all.columns(channels_, values_);
    const Rows rates = all.columns(channels_ + values_, heads);
    const Rows decays = all.columns(channels_ + values_ + heads, heads);
    step.for_each_block([&](const Block& block) {
      project(step.input(block), block.of(all), block.scratch);
      for (std::size_t row = block.first; row < block.first + block.count; ++row) {
        for (std::size_t head = 0; head < heads; ++head) {
          rates[row][head] = 1 / (1 + std::exp(-rates[row][head]));
          decays[row][head] = std::exp(decay_rates_[head] * softplus(decays[row][head] + step_bias_[head]));
        }
      }
    });

    const Rows convolved = step.allocate(channels_);
    const Rows queries = convolved.columns(0, keys_);
    const Rows keys = convolved.columns(keys_, keys_);
    const Rows values = convolved.columns(2 * keys_, values_);
    step.for_each_block([&](const Block& block) {
      convolution_.apply(step.pass.batch(), all, block.first, block.of(convolved));
      query_norm_.apply(block.of(queries));
      key_norm_.apply(block.of(keys));
    });

    std::vector<ScanTask> tasks;
    for (std::size_t head = 0; head < heads; ++head) {
      const std::size_t key_head = spec_.as_in_gguf ? head % spec_.key_heads : head * spec_.key_heads / heads;
      const Rows own = values.head(head, spec_.value_width);
      tasks.push_back({queries.head(key_head, spec_.key_width), keys.head(key_head, spec_.key_width), own,
                       decays.head(head, 1), rates.head(head, 1), own, /*corrects=*/true});
    }
    scan_heads(step.pass.batch(), tasks, step.workspace);

    step.for_each_block([&](const Block& block) {
      norm_.apply(block.of(values));
      layer_kernels().gate(block.of(gates), block.of(values), Activation::silu);
    });
    return gates;
  }

  const Linear& output() const override { return out_; }

 private:
  // Gives all queries, then all keys, values, gates, rates and decays.
  void project(Rows in, Rows out, Scratch& scratch) const {
    if (!spec_.fused_by_head) return in_.apply(in, out, scratch);
    const Rows wide = in_.apply(in, scratch.wide, scratch);
    const auto regroup = [&](std::size_t first, std::initializer_list<std::size_t> widths) {
      for (std::size_t head = 0, from = first; head < spec_.key_heads; ++head) {
        for (std::size_t to = first; const std::size_t width : widths) {
          const std::size_t share = width / spec_.key_heads;
          copy_rows(wide.columns(from, share), out.columns(to + head * share, share));
          from += share;
          to += width;
        }
      }
    };
    regroup(0, {keys_, keys_, values_, values_});
    regroup(channels_ + values_, {spec_.value_heads, spec_.value_heads});
  }

  DeltaRuleSpec spec_;
  std::size_t keys_;  // the widths of all heads
  std::size_t values_;
  std::size_t channels_;
  Linears in_;
  CausalConvolution convolution_;
  Buffer<float> step_bias_;
  Buffer<float> decay_rates_;
  Norm query_norm_;
  Norm key_norm_;
  Norm norm_;
  const Linear& out_;
};

}  // namespace

std::unique_ptr<Mixer> open_mixer(const DeltaRuleSpec& spec, const Modules& layer) {
  Modules modules = layer.within("linear_attn");
  modules.style.gain_offset = 0;  // unlike the model's other norms
  return std::make_unique<DeltaRule>(spec, modules);
}

}  // namespace tessera
