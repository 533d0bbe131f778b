#include "model/layer.h"

namespace tessera {

Layer::Layer(const DecoderConfig& config, std::size_t index, const WeightSource& weights,
             const std::string& prefix)
    : config_(config),
      attention_scale_(static_cast<float>(
          1 / (config.attention_divisor * static_cast<double>(config.divide_by_layer ? index + 1 : 1)))),
      attention_norm_(weights, prefix + config.names.attention_norm, config.width, config.norm_epsilon),
      query_key_value_(weights, prefix + config.names.query_key_value, config.width, 3 * config.width),
      attention_out_(weights, prefix + config.names.attention_out, config.width, config.width),
      mlp_norm_(weights, prefix + config.names.mlp_norm, config.width, config.norm_epsilon),
      mlp_in_(weights, prefix + config.names.mlp_in, config.width, config.mlp_width, config.activation),
      mlp_out_(weights, prefix + config.names.mlp_out, config.mlp_width, config.width) {}

void Layer::project(Rows x, Rows qkv, LayerScratch& scratch) const {
  const Rows normed = scratch.normed.reset(x.count, x.width);
  attention_norm_.apply(x, normed);
  query_key_value_.apply(normed, qkv, scratch.matmul);
}

void Layer::attend(Rows qkv, std::span<const std::uint32_t> rows, std::size_t head, Rows attended,
                   LayerScratch& scratch) const {
  const std::size_t size = config_.head_width;
  const auto part = [&](std::size_t i) { return qkv.columns(i * config_.width + head * size, size); };
  scratch.attention.attend(part(0), part(1), part(2), rows, attention_scale_,
                           attended.columns(head * size, size));
}

void Layer::finish(Rows attended, Rows x, LayerScratch& scratch) const {
  const Rows normed = scratch.normed.reset(x.count, x.width);
  const Rows inner = scratch.inner.reset(x.count, config_.mlp_width);
  attention_out_.apply(attended, x, scratch.matmul, /*accumulate=*/true);
  mlp_norm_.apply(x, normed);
  mlp_in_.apply(normed, inner, scratch.matmul);
  mlp_out_.apply(inner, x, scratch.matmul, /*accumulate=*/true);
}

}  // namespace tessera
