#include "model/modules.h"

#include "base/input_file.h"

namespace tessera {
namespace {

Buffer<float> read_vector(const WeightSource& weights, const std::string& name, std::size_t size) {
  return Buffer<float>(weights.get(name, {size}).floats());
}

}  // namespace

LayerNorm::LayerNorm(const WeightSource& weights, const std::string& name, std::size_t width, float epsilon)
    : gain_(read_vector(weights, name + ".weight", width)),
      bias_(read_vector(weights, name + ".bias", width)),
      epsilon_(epsilon) {}

Linear::Linear(const WeightSource& weights, const std::string& name, std::size_t inputs, std::size_t outputs,
               Activation activation)
    : stored_(weights.get(name + ".weight", {inputs, outputs})),
      bias_(read_vector(weights, name + ".bias", outputs)),
      activation_(activation) {}

void Linear::pack(Precision precision) {
  packed_.pack(stored_.matrix(), choose_backend(precision));
  stored_.file->release({stored_.data, stored_.count() * size_of(stored_.type)});
}

void Linear::apply(Rows in, Rows out, Matmul& matmul, bool accumulate) const {
  matmul.multiply(in.view(), packed_, {.data = out.data, .stride = out.stride, .accumulate = accumulate},
                  [this](const MatmulTile& tile) {
                    kernels_.add_bias({tile.data, tile.rows, tile.columns, tile.stride},
                                      bias_.data() + tile.first_column, activation_);
                  });
}

}  // namespace tessera
