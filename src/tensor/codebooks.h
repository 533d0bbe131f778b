// The vectors among which the codes of GGUF's IQ1, IQ2 and IQ3 types choose.
#pragma once

#include <cstdint>
#include <vector>

namespace tessera {

// Each has its entries end to end: four numbers each in IQ3, and otherwise eight.
struct Codebooks {
  std::vector<std::int8_t> iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s, iq1;
};

const Codebooks& codebooks();

}  // namespace tessera
