// Softmax attention, with heads of queries that share keys and values in groups.
#include <algorithm>
#include <cmath>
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
        out_(modules.linear(spec.out, {query_width_, modules.width, spec.out_bias})),
        rotary_(modules.rotary(spec.rope)) {
    const std::vector<std::string>& names = spec.query_key_value;
    const std::size_t query_outputs = (spec.gated ? 2 : 1) * query_width_;
    if (names.size() == 1 && !spec.queries_only) {
      projections_ = modules.linears(names, {query_outputs, key_width_, key_width_}, spec.bias);
    } else {
      queries_ = &modules.linear(names[0], {modules.width, query_outputs, spec.bias});
      const std::size_t others = spec.queries_only ? 0 : spec.keys_as_values ? 1 : 2;
      for (std::size_t i = 1; i <= others; ++i)
        projections_.parts.push_back(&modules.linear(names[i], {modules.width, key_width_, spec.bias}));
    }
    query_norm_ =
        modules.norm_if_named(spec.query_norm, spec.norm_each_head ? spec.head_width : query_width_);
    if (!spec.queries_only)
      key_norm_ = modules.norm_if_named(spec.key_norm, spec.norm_each_head ? spec.head_width : key_width_);
    if (spec.norm_values) value_norm_ = modules.plain_norm(spec.head_width);
    if (spec.has_sinks) sinks_ = modules.values("sinks", {spec.heads});
  }

  Rows mix(const Step& step) const override {
    rotary_.extend(step.pass.batch());
    const Rows queries = step.allocate(query_width_);
    const Rows gates = spec_.gated ? step.allocate(query_width_) : Rows();
    const KeysValues keys_values = place_keys_values(step);
    step.for_each_block([&](const Block& block) {
      const Rows in = step.input(block);
      const Rows all = projections_.apply(in, block.scratch.wide, block.scratch);
      Rows own = all;
      if (queries_ != nullptr) {
        own = block.scratch.branch.reset(block.count, queries_->outputs());
        step.project_queries(*queries_, block, in, own);
      }
      if (spec_.gated) take_heads(own, spec_.head_width, 2, block.of(gates));
      take_queries(step.pass.batch(), block, own, block.of(queries));
      if (!spec_.queries_only) take_keys_values(step.pass.batch(), block, all, keys_values);
    });
    const Rows attended = attend_batch(step, queries, keys_values,
                                       {.scale = static_cast<float>(1 / spec_.divisor),
                                        .softcap = spec_.softcap,
                                        .window = spec_.window,
                                        .sinks = sinks_.data()});
    if (!spec_.gated) return attended;
    step.for_each_block([&](const Block& block) {
      layer_kernels().gate(block.of(gates), block.of(attended), Activation::sigmoid);
    });
    return gates;
  }

  const Linear& output() const override { return out_; }

 private:
  KeysValues place_keys_values(const Step& step) const {
    const std::size_t heads = spec_.key_value_heads;
    const std::size_t rows = heads * step.pass.batch().rows();
    const std::size_t width = spec_.head_width;
    if (!spec_.shared_by)
      return {heads, step.workspace.allocate(rows, width), step.workspace.allocate(rows, width)};
    KeysValues& shared = step.pass.shared_by(*spec_.shared_by);
    if (spec_.queries_only) return shared;
    const auto buffers = std::make_shared<std::pair<RowBuffer, RowBuffer>>();
    return shared = {heads, buffers->first.reset(rows, width), buffers->second.reset(rows, width), buffers};
  }

  // Copies every `step`th head, from that column on.
  void take_heads(Rows all, std::size_t column, std::size_t step, Rows out) const {
    const std::size_t size = spec_.head_width;
    for (std::size_t first = 0; first < out.width; first += size)
      copy_rows(all.columns(column + step * first, size), out.columns(first, size));
  }

  void clip(Rows rows) const {
    for (std::size_t i = 0; spec_.clip != 0 && i < rows.count; ++i) {
      for (float& value : rows.row(i)) value = std::clamp(value, -spec_.clip, spec_.clip);
    }
  }

  void take_queries(const Batch& batch, const Block& block, Rows all, Rows queries) const {
    take_heads(all, 0, spec_.fused_by_head ? 3 : spec_.gated ? 2 : 1, queries);
    if (query_norm_) query_norm_->apply(queries);
    clip(queries);
    rotary_.rotate(queries, spec_.head_width, batch, block.first);
    for (std::size_t i = 0; spec_.query_growth != 0 && i < block.count; ++i) {
      const std::size_t periods = batch.position(block.first + i) / spec_.growth_period;
      scale_rows(queries.range(i, 1), 1 + spec_.query_growth * std::log1p(static_cast<float>(periods)));
    }
  }

  void take_keys_values(const Batch& batch, const Block& block, Rows all, const KeysValues& out) const {
    const std::size_t size = spec_.head_width;
    const std::size_t step = spec_.fused_by_head ? 3 * size : size;
    const std::size_t keys = queries_ != nullptr   ? 0
                             : spec_.fused_by_head ? size
                                                   : (spec_.gated ? 2 : 1) * query_width_;
    const std::size_t values = keys + (spec_.keys_as_values ? 0 : spec_.fused_by_head ? size : key_width_);
    const auto scatter = [&](std::size_t column, std::size_t head, Rows to) {
      copy_rows(all.columns(column + head * step, size), block.of(to));
      clip(block.of(to));
      return block.of(to);
    };
    for (std::size_t head = 0; head < out.heads; ++head) {
      const Rows own = scatter(values, head, out.values(head));
      if (value_norm_) value_norm_->apply(own);
    }
    if (key_norm_) key_norm_->apply(all.columns(keys, key_width_));
    for (std::size_t head = 0; head < out.heads; ++head)
      rotary_.rotate(scatter(keys, head, out.keys(head)), size, batch, block.first);
  }

  AttentionSpec spec_;
  std::size_t query_width_;
  std::size_t key_width_;
  const Linear& out_;
  RotaryTable& rotary_;
  const Linear* queries_ = nullptr;  // null if a fused module gives them, before the keys and values
  Linears projections_;
  std::optional<Norm> query_norm_;
  std::optional<Norm> key_norm_;
  std::optional<Norm> value_norm_;
  Buffer<float> sinks_;
};

}  // namespace

std::unique_ptr<Mixer> open_mixer(const AttentionSpec& spec, const Modules& layer) {
  return std::make_unique<Attention>(spec, layer.within(spec.module));
}

}  // namespace tessera
