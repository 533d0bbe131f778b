// The one table of how numbers are stored. A quantized type keeps them in blocks that share a scale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tensor/element.h"

namespace tessera {

struct Tensor;

struct BlockSize {
  std::size_t values;
  std::size_t bytes;
};

// Where a quantized tensor's values are.
struct Blocks {
  const char* data;
  const Tensor* scales = nullptr;  // for a type that keeps them in a tensor of their own
};

struct StoredType {
  ElementType type;
  std::string_view name;
  std::optional<std::uint32_t> gguf_code;
  BlockSize block;  // a type that is not quantized has blocks of one value, and no widen()

  // Fills `out` with the values from `first` on, with the bits that the type's makers give. Whole blocks are
  // quickest.
  void (*widen)(Blocks blocks, std::size_t first, std::span<float> out) = nullptr;
};

// In the order of ElementType.
std::span<const StoredType> stored_types();

inline const StoredType& stored_type(ElementType type) {
  return stored_types()[static_cast<std::size_t>(type)];
}
inline BlockSize block_of(ElementType type) { return stored_type(type).block; }

// The size of `count` values, which fill whole blocks.
inline std::size_t bytes_of(ElementType type, std::size_t count) {
  const BlockSize block = block_of(type);
  return count / block.values * block.bytes;
}

}  // namespace tessera
