// Vector loads that widen to f32. Like the kernel files that include it, this is compiled for each CpuLevel.
#if defined(TESSERA_LINALG_LOAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_LINALG_LOAD_INL_H
#undef TESSERA_LINALG_LOAD_INL_H
#else
#define TESSERA_LINALG_LOAD_INL_H
#endif

#include <hwy/highway.h>

#include "tensor/element.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
constexpr std::size_t kLanes = hn::MaxLanes(FloatTag());

// Loads elements `index` and onward of an array of f32, f16 or bf16, which need not be aligned.
template <ElementType Type, class D>
HWY_INLINE hn::Vec<D> load_floats(D d, const char* array, std::size_t index) {
  const char* address = array + index * size_of(Type);
  if constexpr (Type == ElementType::f32) {
    return hn::LoadU(d, reinterpret_cast<const float*>(address));
  } else if constexpr (Type == ElementType::bf16) {
    const auto halves =
        hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(address));
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), halves)));
  } else if constexpr (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3) {
    const hn::Rebind<hwy::float16_t, D> narrow;
    return hn::PromoteTo(d, hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(address)));
  } else {
    // Where Highway converts f16 in software, it turns infinity and NaN into numbers.
    float values[hn::MaxLanes(D())];
    for (float& value : values) {
      value = static_cast<float>(read_real(address + 2 * (&value - values), Type, false));
    }
    return hn::LoadU(d, values);
  }
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
