// How a product is computed: from the user's --precision, the operands' types and the CPU.
#pragma once

#include <cstdint>

#include "base/cpu.h"
#include "tensor/element.h"

namespace tessera {

enum class Precision : std::uint8_t { automatic, f32, bf16 };

// What becomes of an operand's numbers. Sums are always f32.
enum class OperandForm : std::uint8_t {
  f32,
  bf16,        // rounded
  bf16_split,  // a rounded part and a rounded remainder: 16 bits in all
};

enum class ProductEngine : std::uint8_t {
  highway,
  onednn,      // bf16 products in hardware
  onednn_f32,  // the same calls with each bf16 part held as f32, which lets any CPU test them
};

// As it stands: plain f32 with the Highway kernel, which suits small products such as attention's.
struct ProductMethod {
  CpuLevel level = cpu_level();
  ProductEngine engine = ProductEngine::highway;
  OperandForm left = OperandForm::f32;
  OperandForm right = OperandForm::f32;
  CpuLevel tile_shape = level;  // tests run other CPUs' register tiles with it
};

// oneDNN where the CPU has bf16 products and they are the quickest way to the precision; else Highway.
// PackedMatrix falls back to Highway if the library is absent or refuses.
ProductMethod choose_method(Precision precision, ElementType left, ElementType right,
                            CpuLevel level = cpu_level());

}  // namespace tessera
