// The one table of how numbers are stored. A quantized type packs them into blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/cpu.h"
#include "tensor/element.h"

namespace tessera {

struct MatrixView;

struct BlockSize {
  std::size_t values;
  std::size_t bytes;
};

struct StoredType {
  ElementType type;
  std::string_view name;
  std::optional<std::uint32_t> gguf_code;
  BlockSize block;  // a type that is not quantized has blocks of one value

  // Does dequantize()'s work but for the scaling. f64 and the plain integers have none.
  void (*widen)(const MatrixView& tile, float* out, std::size_t out_stride) = nullptr;
};

// In the order of ElementType. The levels differ only in how quick widen() is.
std::span<const StoredType> stored_types(CpuLevel level = CpuLevel::portable);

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
