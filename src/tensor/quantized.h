// GGUF's quantized types, which store values in blocks of small integers that share a scale.
#pragma once

#include <cstddef>
#include <span>

#include "tensor/element.h"

namespace tessera {

struct BlockSize {
  std::size_t values;
  std::size_t bytes;
};

// A type that is not quantized has blocks of one value.
BlockSize block_of(ElementType type);

// The size of `count` values, which fill whole blocks.
inline std::size_t bytes_of(ElementType type, std::size_t count) {
  return count / block_of(type).values * block_of(type).bytes;
}

// Fills `out` with the values from `first` on, with the bits that ggml gives. Whole blocks are quickest.
void dequantize(ElementType type, const char* blocks, std::size_t first, std::span<float> out);

}  // namespace tessera
