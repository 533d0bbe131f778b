// One fixed shape of product through oneDNN. The library takes milliseconds to load, so that waits for first
// use.
#pragma once

#include <cstddef>
#include <memory>

#include "tensor/element.h"

namespace tessera {

// out[kRows, kColumns] = left[kRows, depth] * right[depth, kColumns], on the calling thread. With one shape,
// oneDNN sums in one order. Any number of threads may share it.
class DnnlProduct {
 public:
  static constexpr std::size_t kRows = 128;
  static constexpr std::size_t kColumns = 128;

  // For operands of bf16 or f32. Null if the library is absent, or has no such product on this CPU. The
  // result lasts as long as the program.
  static const DnnlProduct* find(std::size_t depth, ElementType type);

  virtual ~DnnlProduct() = default;
  virtual std::size_t packed_bytes() const = 0;
  virtual std::size_t scratch_bytes() const = 0;

  // `columns` is the right operand transposed: [kColumns, depth].
  virtual void pack(const void* columns, void* packed) const = 0;
  virtual void multiply(const void* left, const void* packed, float* out, void* scratch) const = 0;
};

}  // namespace tessera
