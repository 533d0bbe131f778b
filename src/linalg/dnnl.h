// One fixed shape of GEMM through oneDNN. The library takes milliseconds to load, so that waits for first
// use.
#pragma once

#include <cstddef>

#include "tensor/element.h"

namespace tessera {

// out[kSide, kSide] = left[kSide, depth] * right[depth, kSide], on the calling thread. With one shape, oneDNN
// sums in one order. Any number of threads may share it.
class DnnlGemm {
 public:
  static constexpr std::size_t kSide = 128;

  // False if the library is absent, has no room under a memory limit, or cannot be held to one thread.
  static bool loads();

  // For operands of bf16 or f32. The result lasts as long as the program.
  static const DnnlGemm& of(std::size_t depth, ElementType type);

  virtual ~DnnlGemm() = default;
  virtual std::size_t packed_bytes() const = 0;
  virtual std::size_t scratch_bytes() const = 0;

  // `columns` is the right operand transposed: [kSide, depth].
  virtual void pack(const void* columns, void* packed) const = 0;
  virtual void multiply(const void* left, const void* packed, float* out, void* scratch) const = 0;
};

}  // namespace tessera
