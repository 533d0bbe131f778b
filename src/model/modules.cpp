#include "model/modules.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/input_file.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

Buffer<float> read_vector(Weights& weights, const std::string& name, std::size_t size) {
  const Tensor stored = weights.take(name, {size});
  Buffer<float> values(size);
  widen(stored.matrix(), values.data(), size);
  return values;
}

Buffer<float> read_bias(Weights& weights, const std::string& module, std::size_t size, bool is_stored) {
  return is_stored ? read_vector(weights, module + ".bias", size) : Buffer<float>(std::vector<float>(size));
}

}  // namespace

Norm::Norm(const DecoderConfig& config, Weights& weights, const std::string& name, std::size_t width)
    : kind_(config.norm),
      epsilon_(config.norm_epsilon),
      gain_(read_vector(weights, name + ".weight", width)),
      bias_(read_bias(weights, name, width, config.biases.norms)) {
  for (float& gain : gain_) gain += config.gain_offset;
}

Linear::Linear(const DecoderConfig& config, Weights& weights, const std::string& name, const Options& options)
    : stored_(weights.take(name + ".weight", config.inputs_first ? Shape{options.inputs, options.outputs}
                                                                 : Shape{options.outputs, options.inputs})),
      matrix_(config.inputs_first ? stored_.matrix() : stored_.matrix().transposed()),
      activation_(options.activation),
      update_(weights.take_update(name, options.inputs, options.outputs)) {
  if (options.has_bias || activation_ != Activation::none)
    bias_ = read_bias(weights, name, options.outputs, options.has_bias);
}

void Linear::prepare(const MatmulBackend& backend, bool may_copy) {
  const MatmulBackend::Traits& traits = backend.traits();
  const std::size_t depth = std::min(traits.depth_block, matrix_.rows);
  const std::size_t stored_panel = stored_bytes() / outputs() * traits.panel_width * depth / matrix_.rows;
  if (may_copy && backend.panel_bytes(depth) <= stored_panel + stored_panel / 4) return pack(backend);
  packed_.pack_on_use(matrix_, backend);
}

void Linear::pack(const MatmulBackend& backend) {
  if (matrix_.column_stride != 1) {
    packed_.pack(matrix_, backend);
  } else {
    // A panel alone would take a single cache line from each page of the file. Copying many side by side
    // first makes far fewer trips to memory.
    packed_.reset(matrix_.rows, outputs(), backend);
    const std::size_t step = packed_.panel_width();
    RowBuffer buffer;
    for (std::size_t first = 0; first < outputs(); first += kMaxPanelWidth) {
      const Rows strip = buffer.reset(matrix_.rows, std::min(kMaxPanelWidth, outputs() - first));
      widen(matrix_.block(0, first, strip.count, strip.width), strip.data, strip.stride);
      for (std::size_t column = 0; column < strip.width; column += step)
        packed_.fill_panel((first + column) / step,
                           strip.columns(column, std::min(step, strip.width - column)).view());
    }
  }
  if (stored_.file != nullptr) stored_.file->release({stored_.data, stored_bytes()});
}

void Linear::apply(Rows in, Rows out, LinearScratch& scratch, bool accumulate) const {
  if (update_) apply_update(*update_, in, out, scratch, accumulate);
  const auto add_bias = [this](const MatmulTile& tile) {
    kernels_.add_bias({tile.data, tile.rows, tile.columns, tile.stride}, &bias_[tile.first_column],
                      activation_);
  };
  scratch.matmul.multiply(in.view(), packed_,
                          {.data = out.data, .stride = out.stride, .accumulate = accumulate || update_},
                          bias_.empty() ? AfterTile() : add_bias);
}

// These two products are small, so they are in f32 at any precision.
void Linear::apply_update(const LowRank& update, Rows in, Rows out, LinearScratch& scratch,
                          bool accumulate) const {
  const Rows narrow = scratch.low_rank.reset(in.count, update.down.shape[0]);
  PackedMatrix factor;
  factor.pack_on_use(update.down.matrix().transposed(), choose_backend(Precision::f32));
  scratch.matmul.multiply(in.view(), factor, {.data = narrow.data, .stride = narrow.stride});
  for (std::size_t row = 0; row < narrow.count; ++row) {
    for (float& value : std::span(narrow[row], narrow.width)) value *= update.scale;
  }
  factor.pack_on_use(update.up.matrix().transposed(), choose_backend(Precision::f32));
  scratch.matmul.multiply(narrow.view(), factor,
                          {.data = out.data, .stride = out.stride, .accumulate = accumulate});
}

}  // namespace tessera
