// Vector exponentials for arguments up to 0, which is all that a log-sum-exp needs. Highway's own Exp takes
// any argument, at twice the work, and turns NaN into 0. This file is compiled for each CpuLevel.
#if defined(TESSERA_LINALG_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TESSERA_LINALG_EXP_INL_H
#undef TESSERA_LINALG_EXP_INL_H
#else
#define TESSERA_LINALG_EXP_INL_H
#endif

#include <hwy/highway.h>

#include "linalg/load-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {

HWY_INLINE Floats splat(float value) { return hn::Set(FloatTag(), value); }

// Raises x to where exp(x) is taken as 0, and keeps NaN.
HWY_INLINE Floats above_underflow(Floats x) {
  const Floats least = splat(-88.0F);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Max(least, x);  // x86 gives the second operand if either is NaN
#else
  return hn::IfThenElse(hn::Lt(x, least), least, x);
#endif
}

// exp(x) = power * (1 + fraction * slope), where power = 2^n, and fraction = x * log2(e) - n is at most 1/2
// in size.
struct Exponential {
  Floats power;
  Floats fraction;
  Floats slope;

  // x is NaN or comes from above_underflow().
  HWY_INLINE explicit Exponential(Floats x) {
    const FloatTag d;
    const Floats log2_e = splat(1.44269504F);
    // Adding 1.5 * 2^23 rounds to an integer in the low bits. With 127 more, those are the exponent field of
    // 2^n.
    const Floats rounder = splat(0x1.8p23F + 127);
    const Floats biased = hn::MulAdd(x, log2_e, rounder);
    power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), biased)));
    fraction = hn::MulAdd(x, log2_e, hn::Sub(rounder, biased));

    // The minimax fit of (2^f - 1) / f, to 5e-7 relative.
    constexpr float kFit[] = {0.693147144F, 0.240223513F, 0.0555050021F, 0.00966624542F, 0.00133335385F};
    slope = hn::MulAdd(splat(kFit[4]), fraction, splat(kFit[3]));
    slope = hn::MulAdd(slope, fraction, splat(kFit[2]));
    slope = hn::MulAdd(slope, fraction, splat(kFit[1]));
    slope = hn::MulAdd(slope, fraction, splat(kFit[0]));
  }

  HWY_INLINE Floats mantissa() const { return hn::MulAdd(slope, fraction, splat(1)); }
  HWY_INLINE Floats value() const { return hn::Mul(mantissa(), power); }
  HWY_INLINE Floats minus_one() const {
    return hn::MulAdd(hn::Mul(slope, fraction), power, hn::Sub(power, splat(1)));
  }
};

// sum + exp(x). The exponential is exactly 1 at 0, and exactly 0 at -inf.
HWY_INLINE Floats add_exp(Floats sum, Floats x) {
  const Exponential e(above_underflow(x));
  return hn::MulAdd(e.mantissa(), e.power, sum);
}

// Through exp(x) - 1, which keeps its digits near 0, where a large soft cap puts every logit.
HWY_INLINE Floats tanh(Floats x) {
  const Floats m = Exponential(above_underflow(hn::Mul(hn::Abs(x), splat(-2)))).minus_one();
  return hn::CopySign(hn::Div(m, hn::Add(m, splat(2))), x);
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
