#include "linalg/method.h"

namespace tessera {

ProductMethod choose_method(Precision precision, ElementType left, ElementType right, CpuLevel level) {
  ProductMethod method{.level = level};
  if (precision == Precision::f32) return method;
  if (has_bf16_products(level)) method.engine = ProductEngine::onednn;
  const auto form = [&](ElementType type) {
    // Rounding gains nothing without the hardware, but keeps the meaning of bf16 the same on every CPU.
    if (method.engine == ProductEngine::highway) {
      return precision == Precision::bf16 && type != ElementType::bf16 ? OperandForm::bf16 : OperandForm::f32;
    }
    return precision == Precision::bf16 || type == ElementType::bf16 ? OperandForm::bf16
                                                                     : OperandForm::bf16_split;
  };
  // Three bf16 products beat one of f32 only on AMX: AVX-512 BF16 is at best twice as fast.
  const bool splits = form(left) == OperandForm::bf16_split || form(right) == OperandForm::bf16_split;
  if (splits && level != CpuLevel::amx) return {.level = level};
  method.left = form(left);
  method.right = form(right);
  return method;
}

}  // namespace tessera
