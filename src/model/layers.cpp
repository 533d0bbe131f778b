#include "model/layers.h"

#include <algorithm>

#include "linalg/widen.h"

namespace tessera {
namespace {

Buffer<float> read_vector(const Checkpoint& checkpoint, const std::string& name, std::size_t size) {
  return Buffer<float>(checkpoint.get(name, {size}).floats());
}

}  // namespace

LayerNorm::LayerNorm(const Checkpoint& checkpoint, const std::string& name, std::size_t width, float epsilon)
    : gain_(read_vector(checkpoint, name + ".weight", width)),
      bias_(read_vector(checkpoint, name + ".bias", width)),
      epsilon_(epsilon) {}

Linear::Linear(const Checkpoint& checkpoint, const std::string& name, std::size_t inputs, std::size_t outputs,
               Activation activation)
    : stored_(checkpoint.get(name + ".weight", {inputs, outputs})),
      bias_(read_vector(checkpoint, name + ".bias", outputs)),
      activation_(activation) {}

Linear Linear::slice(std::size_t first, std::size_t count) const {
  Linear part;
  part.stored_ = stored_;
  part.first_output_ = first_output_ + first;
  part.bias_.append({bias_.data() + first, count});
  part.activation_ = activation_;
  return part;
}

void Linear::pack(const Checkpoint& checkpoint, Precision precision) {
  const MatrixView weights = stored_.matrix();
  packed_.reset(weights.rows, bias_.size(), choose_backend(precision));
  // A panel alone takes a single cache line from each page of the file. Copying many side by side first makes
  // far fewer trips to memory.
  RowBuffer buffer;
  for (std::size_t first = 0; first < bias_.size(); first += kMaxPanelWidth) {
    const Rows strip = buffer.reset(weights.rows, std::min(kMaxPanelWidth, bias_.size() - first));
    widen(weights.block(0, first_output_ + first, strip.count, strip.width), strip.data, strip.stride);
    const std::size_t step = packed_.panel_width();
    for (std::size_t column = 0; column < strip.width; column += step) {
      packed_.fill_panel((first + column) / step,
                         strip.columns(column, std::min(step, strip.width - column)).view());
    }
  }
  checkpoint.release(stored_);
}

void Linear::multiply(Rows in, Rows out, bool accumulate, Matmul& matmul) const {
  matmul.multiply(in.view(), packed_, {.data = out.data, .stride = out.stride, .accumulate = accumulate},
                  [this](const MatmulTile& tile) {
                    kernels_.add_bias({tile.data, tile.rows, tile.columns, tile.stride},
                                      bias_.data() + tile.first_column, activation_);
                  });
}

}  // namespace tessera
