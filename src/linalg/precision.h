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
// deviation of about `error` * sqrt(sum of |left block|^2 * |right block|^2).
struct Rounding {
  std::size_t block;
  float error;
};

// For bf16 or i16.
constexpr Rounding rounding_of(Precision precision) {
  return precision == Precision::bf16 ? Rounding{1, 2.4e-3F} : Rounding{kI16Block, 1e-5F};
}

}  // namespace tessera
