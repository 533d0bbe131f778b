#include "model/layer.h"

#include <numeric>

#include "base/error.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

// `x` itself where there is no norm.
Rows normalized(const std::optional<Norm>& norm, Rows x, LayerScratch& scratch) {
  if (!norm) return x;
  const Rows normed = scratch.normed.reset(x.count, x.width);
  norm->apply(x, normed);
  return normed;
}

// The outputs of `parts`, side by side.
Rows apply_parts(std::span<const Linear> parts, Rows in, LayerScratch& scratch) {
  std::size_t width = 0;
  for (const Linear& part : parts) width += part.outputs();
  const Rows out = scratch.wide.reset(in.count, width);
  for (std::size_t first = 0; const Linear& part : parts) {
    part.apply(in, out.columns(first, part.outputs()), scratch.linear);
    first += part.outputs();
  }
  return out;
}

// x += norm(linear(in))
void add_branch(const Linear& linear, const std::optional<Norm>& norm, Rows in, Rows x,
                LayerScratch& scratch) {
  if (!norm) return linear.apply(in, x, scratch.linear, /*accumulate=*/true);
  const Rows branch = scratch.branch.reset(x.count, x.width);
  linear.apply(in, branch, scratch.linear);
  norm->apply(branch, branch);
  for (std::size_t row = 0; row < x.count; ++row) add_to({x[row], x.width}, branch[row], cpu_level());
}

void normalize_heads(const Norm& norm, Rows heads, std::size_t width) {
  for (std::size_t first = 0; first < heads.width; first += width)
    norm.apply(heads.columns(first, width), heads.columns(first, width));
}

}  // namespace

void Layer::project(Rows x, std::span<const std::uint32_t> positions, const Projections& out,
                    std::size_t first, LayerScratch& scratch) const {
  const std::size_t size = config_.head_width;
  const std::size_t queries = config_.query_width();
  const std::size_t keys = config_.key_width();
  const Rows qkv = apply_parts(query_key_value_, normalized(attention_norm_, x, scratch), scratch);
  if (query_norm_)
    normalize_heads(*query_norm_, qkv.columns(0, queries), config_.norm_each_head ? size : queries);
  if (key_norm_)
    normalize_heads(*key_norm_, qkv.columns(queries, keys), config_.norm_each_head ? size : keys);

  // Part 0 is the queries, 1 the keys and 2 the values.
  const std::size_t starts[] = {0, queries, queries + keys};
  for (std::size_t i = 0; i < x.count; ++i) {
    const auto place = [&](std::size_t part, std::size_t head, float* to) {
      float* from = qkv[i] + (config_.fused_by_head ? (3 * head + part) * size : starts[part] + head * size);
      if (part != 2) rotary_.rotate(from, positions[i]);
      std::copy_n(from, size, to);
    };
    for (std::size_t head = 0; head < config_.heads; ++head)
      place(0, head, out.queries[first + i] + head * size);
    for (std::size_t head = 0; head < config_.key_value_heads; ++head) {
      place(1, head, out.keys[head][first + i]);
      place(2, head, out.values[head][first + i]);
    }
  }
}

void Layer::attend(const Projections& projections, std::span<const std::uint32_t> rows, std::size_t group,
                   Rows attended, LayerScratch& scratch) const {
  const std::size_t width = config_.query_width() / config_.key_value_heads;
  const double divisor =
      config_.attention_divisor * static_cast<double>(config_.divide_by_layer ? index_ + 1 : 1);
  tessera::attend({.queries = projections.queries.columns(group * width, width),
                   .keys = projections.keys[group],
                   .values = projections.values[group],
                   .rows = rows,
                   .out = attended.columns(group * width, width),
                   .scale = static_cast<float>(1 / divisor),
                   .softcap = config_.attention_softcap,
                   .window = config_.slides(index_) ? config_.sliding_window : 0},
                  scratch.attention);
}

void Layer::finish(Rows attended, Rows x, LayerScratch& scratch) const {
  if (!config_.parallel_residual) add_branch(attention_out_, attention_out_norm_, attended, x, scratch);

  const Rows wide = apply_parts(mlp_in_, normalized(mlp_norm_, x, scratch), scratch);
  const Rows inner = wide.columns(0, config_.mlp_width);
  if (config_.gated_mlp)
    layer_kernels().gate(inner, wide.columns(inner.width, inner.width), config_.activation);
  add_branch(mlp_out_, mlp_out_norm_, inner, x, scratch);

  if (config_.parallel_residual) add_branch(attention_out_, attention_out_norm_, attended, x, scratch);
}

Layer::Layer(const DecoderConfig& config, std::size_t index, Weights& weights, const RotaryTable& rotary)
    : config_(config),
      rotary_(rotary),
      index_(index),
      prefix_(fmt::format("{}.{}.", config.names.layers, index)),
      attention_norm_(open_norm(weights, config.names.attention_norm, config.width)),
      query_key_value_(open_parts(weights, config.names.query_key_value,
                                  {config.query_width(), config.key_width(), config.key_width()},
                                  config.biases.query_key_value, Activation::none)),
      query_norm_(open_norm(weights, config.names.query_norm,
                            config.norm_each_head ? config.head_width : config.query_width())),
      key_norm_(open_norm(weights, config.names.key_norm,
                          config.norm_each_head ? config.head_width : config.key_width())),
      attention_out_(config, weights, prefix_ + config.names.attention_out,
                     {config.query_width(), config.width, config.biases.attention_out}),
      attention_out_norm_(open_norm(weights, config.names.attention_out_norm, config.width)),
      mlp_norm_(open_norm(weights, config.names.mlp_norm, config.width)),
      mlp_in_(open_parts(weights, config.names.mlp_in,
                         std::vector(config.gated_mlp ? 2 : 1, config.mlp_width), config.biases.mlp,
                         config.gated_mlp ? Activation::none : config.activation)),
      mlp_out_(config, weights, prefix_ + config.names.mlp_out,
               {config.mlp_width, config.width, config.biases.mlp}),
      mlp_out_norm_(open_norm(weights, config.names.mlp_out_norm, config.width)) {}

std::optional<Norm> Layer::open_norm(Weights& weights, const std::string& name, std::size_t width) const {
  if (name.empty()) return std::nullopt;
  return Norm(config_, weights, prefix_ + name, width);
}

// A module for each of `widths`, or one that fuses them all.
std::vector<Linear> Layer::open_parts(Weights& weights, const std::vector<std::string>& names,
                                      const std::vector<std::size_t>& widths, bool has_bias,
                                      Activation activation) const {
  std::vector<Linear> parts;
  for (const std::string& name : names) {
    const std::size_t outputs =
        names.size() == 1 ? std::reduce(widths.begin(), widths.end()) : widths[parts.size()];
    parts.push_back({config_, weights, prefix_ + name, {config_.width, outputs, has_bias, activation}});
  }
  return parts;
}

std::vector<Linear*> Layer::linears() {
  std::vector<Linear*> all = {&mlp_out_, &attention_out_};
  for (Linear& part : mlp_in_) all.push_back(&part);
  for (Linear& part : query_key_value_) all.push_back(&part);
  return all;
}

}  // namespace tessera
