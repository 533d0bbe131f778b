// A LoRA update: a matrix gains scale * up * down. DoRA then gives each of its rows a new length.
#pragma once

#include <optional>

#include "model/workspace.h"
#include "tensor/tensor.h"

namespace tessera {

// Its products are small, so they are in f32 at any precision.
struct LowRank {
  Tensor down;  // [rank, inputs]
  Tensor up;    // [outputs, rank]
  float scale = 1;
  std::optional<Tensor> lengths;  // [outputs]

  std::size_t bytes() const {
    const auto size = [](const Tensor& tensor) { return bytes_of(tensor.type, tensor.count()); };
    return size(down) + size(up) + (lengths ? size(*lengths) : 0);
  }

  // One of the `count` updates that peft keeps in these two tensors for a stack of experts.
  LowRank of_expert(std::size_t expert, std::size_t count) const;

  // The update of `count` outputs from `first` on, with `step` from each to the next. Neither is for DoRA.
  LowRank of_outputs(std::size_t first, std::size_t count, std::size_t step = 1) const;

  // What the update adds to the product of `in` and the matrix.
  void apply(Rows in, Rows out, Scratch& scratch, bool accumulate) const;

  // With `lengths`: the factor of each output of the updated matrix.
  Buffer<float> output_scales(const MatrixView& matrix) const;

  // The updated matrix in f32, for one that is not only multiplied by.
  Tensor merged_into(const MatrixView& matrix) const;
};

}  // namespace tessera
