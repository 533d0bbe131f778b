#include "model/modules.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "linalg/widen.h"

namespace tessera {
namespace {

Buffer<float> filled(std::size_t size, float value) { return Buffer<float>(std::vector(size, value)); }

}  // namespace

void Norm::apply(Rows in, Rows out) const {
  const auto normalize = layer_kernels().normalize;
  for (std::size_t first = 0; first < in.width; first += gain.size())
    normalize(kind, in.columns(first, gain.size()), gain.data(), bias.data(), epsilon,
              out.columns(first, gain.size()));
}

void Embedding::look_up(std::size_t row, std::span<float> out, std::size_t column) const {
  widen(table.view().block(row, column, 1, out.size()), out.data(), 0);
  for (float& value : out) value *= scale;
}

Linear::Linear(WeightMatrix weights, Buffer<float> bias, Activation activation, std::optional<LowRank> update,
               bool in_f32)
    : weights_(std::move(weights)),
      bias_(std::move(bias)),
      activation_(activation),
      update_(std::move(update)),
      in_f32_(in_f32) {
  if (bias_.empty() && activation != Activation::none) bias_ = filled(outputs(), 0);
}

void Linear::prepare(const MatmulBackend& usual, bool may_copy) {
  const MatmulBackend& backend = in_f32_ ? choose_backend(Precision::f32) : usual;
  if (update_ && update_->lengths) scales_ = update_->output_scales(weights_.view());
  const MatmulBackend::Traits& traits = backend.traits();
  const std::size_t inputs = weights_.view().columns;
  const std::size_t depth = std::min(traits.depth_block, inputs);
  const std::size_t stored_panel = weights_.bytes() / outputs() * traits.panel_width * depth / inputs;
  if (may_copy && backend.panel_bytes(depth) <= stored_panel + stored_panel / 4) return pack(backend);
  packed_.pack_on_use(weights_.view().transposed(), backend);
}

void Linear::pack(const MatmulBackend& backend) {
  const MatrixView matrix = weights_.view().transposed();
  if (matrix.column_stride != 1) {
    packed_.pack(matrix, backend);
  } else {
    // A panel alone would take a single cache line from each page of the file. Copying many side by side
    // first makes far fewer trips to memory.
    packed_.reset(matrix.rows, outputs(), backend);
    const std::size_t step = packed_.panel_width();
    RowBuffer buffer;
    for (std::size_t first = 0; first < outputs(); first += kMaxPanelWidth) {
      const Rows strip = buffer.reset(matrix.rows, std::min(kMaxPanelWidth, outputs() - first));
      widen(matrix.block(0, first, strip.count, strip.width), strip.data, strip.stride);
      for (std::size_t column = 0; column < strip.width; column += step)
        packed_.fill_panel((first + column) / step,
                           strip.columns(column, std::min(step, strip.width - column)).view());
    }
  }
  weights_.release();
}

void Linear::apply(Rows in, Rows out, Scratch& scratch, bool accumulate) const {
  if (accumulate && !scales_.empty()) {  // what `out` holds must not be scaled
    const Rows own = scratch.branch.reset(out.count, out.width);
    apply(in, own, scratch);
    return add_rows(own, out);
  }
  if (update_) update_->apply(in, out, scratch, accumulate);
  const auto finish = [this](const MatmulTile& tile) {
    const Rows rows{tile.data, tile.rows, tile.columns, tile.stride};
    if (!scales_.empty()) scale_columns(rows, &scales_[tile.first_column]);
    if (!bias_.empty()) kernels_.add_bias(rows, &bias_[tile.first_column], activation_);
  };
  scratch.matmul.multiply(in.view(), packed_,
                          {.data = out.data, .stride = out.stride, .accumulate = accumulate || update_},
                          bias_.empty() && scales_.empty() ? AfterTile() : finish);
}

void Linears::apply(Rows in, Rows out, Scratch& scratch) const {
  for (std::size_t first = 0; const Linear* part : parts) {
    part->apply(in, out.columns(first, part->outputs()), scratch);
    first += part->outputs();
  }
}

Rows Linears::apply(Rows in, RowBuffer& buffer, Scratch& scratch) const {
  std::size_t width = 0;
  for (const Linear* part : parts) width += part->outputs();
  const Rows out = buffer.reset(in.count, width);
  apply(in, out, scratch);
  return out;
}

Buffer<float> Modules::values(const std::string& tensor, const Shape& shape) const {
  const WeightMatrix stored = weights.take(prefix + tensor, shape);
  Buffer<float> all(count_of(shape));
  widen(stored.view(), all.data(), shape.back());
  return all;
}

Buffer<float> Modules::bias(const std::string& name, std::size_t size, bool has_bias) const {
  return weights.has_bias(prefix + name, has_bias) ? values(name + ".bias", {size}) : Buffer<float>();
}

Norm Modules::norm(const std::string& name, std::size_t size) const {
  Norm opened{style.norm, style.norm_epsilon, values(name + ".weight", {size}),
              style.norm_bias ? values(name + ".bias", {size}) : filled(size, 0)};
  for (float& gain : opened.gain) gain += style.gain_offset;
  return opened;
}

Norm Modules::plain_norm(std::size_t size) const {
  return {style.norm, style.norm_epsilon, filled(size, 1), filled(size, 0)};
}

std::optional<Norm> Modules::norm_if_named(const std::string& name, std::size_t size) const {
  return name.empty() ? std::nullopt : std::optional(norm(name, size));
}

const Linear& Modules::linear(const std::string& name, const Linear::Options& options) const {
  const std::string tensor = prefix + name + ".weight";
  WeightMatrix matrix = style.inputs_first
                            ? weights.take(tensor, {options.inputs, options.outputs}).transposed()
                            : weights.take(tensor, {options.outputs, options.inputs});
  std::optional<LowRank> update = weights.take_update(prefix + name, options.inputs, options.outputs);
  return store.linears.emplace_back(std::move(matrix), bias(name, options.outputs, options.has_bias),
                                    options.activation, std::move(update), options.in_f32);
}

Linears Modules::linears(const std::vector<std::string>& names, const std::vector<std::size_t>& outputs,
                         bool has_bias, Activation activation) const {
  Linears opened;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::size_t size = names.size() == 1 ? std::reduce(outputs.begin(), outputs.end()) : outputs[i];
    opened.parts.push_back(&linear(names[i], {width, size, has_bias, activation}));
  }
  return opened;
}

RotaryTable& Modules::rotary(const Rope& rope) const {
  const auto found = std::ranges::find(store.rotaries, rope, &RotaryTable::rope);
  return found != store.rotaries.end() ? *found : store.rotaries.emplace_back(rope);
}

}  // namespace tessera
