// The arithmetic that a user may ask for.
#pragma once

#include <cstdint>

namespace tessera {

// Fingerprints store these values, so new ones go at the end.
enum class Precision : std::uint8_t { automatic, f32, bf16 };

}  // namespace tessera
