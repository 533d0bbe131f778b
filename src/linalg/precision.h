// The arithmetic that a user may ask for.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tessera {

// Fingerprints store these values, so new ones go at the end.
enum class Precision : std::uint8_t { automatic, f32, bf16, i16 };

// At Precision::i16, this many neighbours in depth share a scale.
constexpr std::size_t kI16Block = 256;

// How a precision rounds the operands of a dot product. With both cut into blocks, the error has a standard
// deviation of about `error` * sqrt(sum of |left block|^2 * |right block|^2). A block's size is its
// Euclidean norm, or `peak_weight` times its largest magnitude if that is more.
struct Rounding {
  std::size_t block;
  float error;
  float peak_weight = 0;
};

}  // namespace tessera
