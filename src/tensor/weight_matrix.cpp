#include "tensor/weight_matrix.h"

#include <string>

#include "base/error.h"
#include "base/input_file.h"

namespace tessera {
namespace {

// [experts, rows, blocks, 16] bytes, and a byte for each block.
Tensor joined_mxfp4(Tensor blocks, Tensor scales) {
  const BlockSize block = block_of(ElementType::mxfp4_split);
  Shape shape = scales.shape;
  shape.push_back(block.bytes);
  if (blocks.type != ElementType::u8 || scales.type != ElementType::u8 || shape.size() != 4 ||
      blocks.shape != shape) {
    fail("{}: {} {} with scales {} {} is not MXFP4; download or save the checkpoint again", blocks.place,
         name_of(blocks.type), format_shape(blocks.shape), name_of(scales.type), format_shape(scales.shape));
  }
  blocks.type = ElementType::mxfp4_split;
  blocks.shape = {shape[0], shape[1], shape[2] * block.values};
  blocks.scales = std::make_shared<const Tensor>(std::move(scales));
  return blocks;
}

}  // namespace

std::vector<Extent> WeightMatrix::extents() const {
  const std::size_t count = view_.rows * view_.columns;
  std::vector<Extent> all = {
      {tensor_->file, {view_.data + bytes_of(view_.type, view_.origin), bytes_of(view_.type, count)}}};
  if (const Tensor* scales = view_.scales) {
    const std::size_t group = block_of(view_.type).values;
    all.push_back({scales->file, {scales->data + view_.origin / group, count / group}});
  }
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

void join_mxfp4(ArrayIndex& tensors) {
  constexpr std::string_view kEnding = "_blocks";
  for (const auto& [name, get_blocks] : ArrayIndex(tensors)) {
    if (!name.ends_with(kEnding)) continue;
    const std::string stem = name.substr(0, name.size() - kEnding.size());
    if (!tensors.contains(stem + "_scales") || tensors.contains(stem)) continue;
    tensors[stem] = [blocks = get_blocks, scales = tensors.at(stem + "_scales")] {
      return joined_mxfp4(blocks(), scales());
    };
    tensors.erase(name);
    tensors.erase(stem + "_scales");
  }
}

}  // namespace tessera
