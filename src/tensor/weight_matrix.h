// A model's matrix, in whatever type it is stored. widen() in linalg turns any tile of its view into f32.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

namespace tessera {

// A range of stored bytes, and the file that holds it, which is null for one in memory.
struct Extent {
  const MappedFile* file;
  std::string_view bytes;
};

// It keeps its file mapped. Axes before the last count as rows, so an expert is a range of its stack's rows.
class WeightMatrix {
 public:
  explicit WeightMatrix(Tensor tensor)
      : tensor_(std::make_shared<const Tensor>(std::move(tensor))), view_(tensor_->matrix()) {}

  const MatrixView& view() const { return view_; }
  std::string_view type_name() const;

  // Where its values are stored, and then its scales and the like if those lie apart.
  std::vector<Extent> extents() const;

  // The size of all that.
  std::size_t bytes() const;

  WeightMatrix rows(std::size_t first, std::size_t count) const {
    return {tensor_, view_.row_range(first, count)};
  }
  WeightMatrix transposed() const { return {tensor_, view_.transposed()}; }
  WeightMatrix with_view(const MatrixView& part) const { return {tensor_, part}; }

  // Drops its pages from this process's memory. They stay readable.
  void release() const;

 private:
  WeightMatrix(std::shared_ptr<const Tensor> tensor, const MatrixView& view)
      : tensor_(std::move(tensor)), view_(view) {}

  std::shared_ptr<const Tensor> tensor_;
  MatrixView view_;
};

}  // namespace tessera
