// Softmax attention, with heads of queries that share keys and values in groups.
#include <algorithm>
#include <optional>

#include "model/mixers/heads.h"
#include "model/mixers/mixer.h"

namespace tessera {
namespace {

class Attention final : public Mixer {
 public:
  Attention(const AttentionSpec& spec, const Modules& modules)
      : spec_(spec),
        query_width_(spec.heads * spec.head_width),
        key_width_(spec.key_value_heads * spec.head_width),
        query_key_value_(
            modules.linears(spec.query_key_value, {query_width_, key_width_, key_width_}, spec.bias)),
        query_norm_(
            modules.norm_if_named(spec.query_norm, spec.norm_each_head ? spec.head_width : query_width_)),
        key_norm_(modules.norm_if_named(spec.key_norm, spec.norm_each_head ? spec.head_width : key_width_)),
        out_(modules.linear(spec.out, {query_width_, modules.width, spec.out_bias})),
        rotary_(modules.rotary(spec.rope)) {}

  Rows mix(const Step& step) const override {
    const Batch& batch = step.pass.batch();
    rotary_.extend(batch);
    const Rows queries = step.allocate(query_width_);
    const KeysValues keys_values{
        spec_.key_value_heads,
        step.workspace.allocate(2 * spec_.key_value_heads * batch.rows(), spec_.head_width)};
    step.for_each_block([&](const Block& block) { project(step, block, queries, keys_values); });
    return attend_batch(
        step, queries, keys_values,
        {.scale = static_cast<float>(1 / spec_.divisor), .softcap = spec_.softcap, .window = spec_.window});
  }

  const Linear& output() const override { return out_; }

 private:
  void project(const Step& step, const Block& block, Rows queries, const KeysValues& keys_values) const {
    const Rows all = query_key_value_.apply(step.input(block), block.scratch.wide, block.scratch);
    if (query_norm_) query_norm_->apply(all.columns(0, query_width_));
    if (key_norm_) key_norm_->apply(all.columns(query_width_, key_width_));

    // Part 0 is the queries, 1 the keys and 2 the values.
    const std::size_t size = spec_.head_width;
    const std::size_t starts[] = {0, query_width_, query_width_ + key_width_};
    for (std::size_t i = 0, row = block.first; i < block.count; ++i, ++row) {
      const auto place = [&](std::size_t part, std::size_t head, float* to) {
        float* from = all[i] + (spec_.fused_by_head ? (3 * head + part) * size : starts[part] + head * size);
        if (part != 2) rotary_.rotate(from, step.pass.batch(), row);
        std::copy_n(from, size, to);
      };
      for (std::size_t head = 0; head < spec_.heads; ++head) place(0, head, queries[row] + head * size);
      for (std::size_t head = 0; head < spec_.key_value_heads; ++head) {
        place(1, head, keys_values.keys(head)[row]);
        place(2, head, keys_values.values(head)[row]);
      }
    }
  }

  AttentionSpec spec_;
  std::size_t query_width_;
  std::size_t key_width_;
  Linears query_key_value_;
  std::optional<Norm> query_norm_;
  std::optional<Norm> key_norm_;
  const Linear& out_;
  RotaryTable& rotary_;
};

}  // namespace

std::unique_ptr<Mixer> open_mixer(const AttentionSpec& spec, const Modules& layer) {
  return std::make_unique<Attention>(spec, layer.within(spec.module));
}

}  // namespace tessera
