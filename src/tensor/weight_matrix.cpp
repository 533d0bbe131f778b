#include "tensor/weight_matrix.h"

#include "base/input_file.h"
#include "tensor/scaling.h"

namespace tessera {
namespace {

// Those of `count` values, from `first` on in the order in which they are stored.
void add_extents(const Tensor& tensor, std::size_t first, std::size_t count, std::vector<Extent>& extents) {
  if (count == 0) return;
  extents.push_back(
      {tensor.file, {tensor.data + bytes_of(tensor.type, first), bytes_of(tensor.type, count)}});
  if (!tensor.scaling) return;
  const GroupIndex* index = nullptr;
  for (const Adjustment& adjustment : tensor.scaling->adjustments) {
    const Tensor& operand = adjustment.operand;
    if (operand.place.empty()) continue;
    if (adjustment.index) index = adjustment.index.get();
    if (adjustment.operation == Operation::look_up) {
      add_extents(operand, 0, operand.count(), extents);
      continue;
    }
    const std::size_t width = adjustment.matrix.columns;
    const auto [top, bottom] =
        adjustment.operand_rows(first / width, (first + count - 1) / width - first / width + 1);
    add_extents(operand, top * operand.shape.back(), (bottom - top) * operand.shape.back(), extents);
  }
  if (index != nullptr) add_extents(index->stored, 0, index->stored.count(), extents);
}

}  // namespace

std::string_view WeightMatrix::type_name() const {
  return tensor_->scaling ? std::string_view(tensor_->scaling->name) : name_of(view_.type);
}

std::vector<Extent> WeightMatrix::extents() const {
  const std::size_t first =
      is_quantized(view_.type) ? view_.origin : (view_.data - tensor_->data) / size_of(view_.type);
  std::vector<Extent> all;
  add_extents(*tensor_, first, view_.rows * view_.columns, all);
  return all;
}

std::size_t WeightMatrix::bytes() const {
  std::size_t total = 0;
  for (const Extent& extent : extents()) total += extent.bytes.size();
  return total;
}

void WeightMatrix::release() const {
  for (const Extent& extent : extents()) {
    if (extent.file != nullptr) extent.file->release(extent.bytes);
  }
}

}  // namespace tessera
