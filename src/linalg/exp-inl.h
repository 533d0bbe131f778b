// Vector exponentials for the bounded arguments of a log-sum-exp. Highway's own Exp takes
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

// Raises x to `least`, and keeps NaN.
HWY_INLINE Floats at_least(Floats least, Floats x) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Max(least, x);  // x86 gives the second operand if either is NaN
#else
  return hn::IfThenElse(hn::Lt(x, least), least, x);
#endif
}

// Raises x to where exp(x) is taken as 0.
HWY_INLINE Floats above_underflow(Floats x) { return at_least(splat(-88.0F), x); }

// exp(x) = power * (1 + fraction * slope), where power = 2^n, and fraction = x * log2(e) - n is at most 1/2
// in size.
struct Exponential {
  static constexpr float kLog2E = 1.44269504F;
  // Adding 1.5 * 2^23 rounds to an integer in the low bits. With 127 more, those are the exponent field of
  // 2^n.
  static constexpr float kRounder = 0x1.8p23F + 127;
  // The minimax fit of (2^f - 1) / f, to 5e-7 relative.
  static constexpr float kFit[] = {0.693147144F, 0.240223513F, 0.0555050021F, 0.00966624542F, 0.00133335385F};

  Floats power;
  Floats fraction;

  // A rounder that is less by k divides the result by 2^k. x is NaN, or bounded so that 2^(n-k) fits a
  // float's exponent field, as above_underflow() and AnchoredExp see to.
  HWY_INLINE explicit Exponential(Floats x, Floats rounder = splat(kRounder)) {
    const Floats biased = hn::MulAdd(x, splat(kLog2E), rounder);
    power = hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), biased)));
    fraction = hn::MulAdd(x, splat(kLog2E), hn::Sub(rounder, biased));
  }

  HWY_INLINE Floats slope() const {
    Floats sum = splat(kFit[4]);
#pragma GCC unroll 4
    for (int i = 3; i >= 0; --i) sum = hn::MulAdd(sum, fraction, splat(kFit[i]));
    return sum;
  }
  HWY_INLINE Floats mantissa() const { return hn::MulAdd(slope(), fraction, splat(1)); }
  HWY_INLINE Floats value() const { return hn::Mul(mantissa(), power); }
  HWY_INLINE Floats minus_one() const {
    return hn::MulAdd(hn::Mul(slope(), fraction), power, hn::Sub(power, splat(1)));
  }

  // mantissa() / kFit[4]. Its first step is then an addition, which spares the multipliers.
  HWY_INLINE Floats scaled_mantissa() const {
    Floats sum = hn::Add(fraction, splat(kFit[3] / kFit[4]));
#pragma GCC unroll 3
    for (int i = 2; i >= 0; --i) sum = hn::MulAdd(sum, fraction, splat(kFit[i] / kFit[4]));
    return hn::MulAdd(sum, fraction, splat(1 / kFit[4]));
  }
};

// exp(x) times some constant, for x up to kReach above an anchor: enough for a ratio of exponentials. The
// anchor hides in the rounder, so it costs no subtraction, and it need not be the maximum.
class AnchoredExp {
 public:
  static constexpr float kReach = 64;

  // The rounder must stay an integer, and x * log2(e) must not be rounded before n is taken off it.
  static bool accepts(float anchor) { return HWY_NATIVE_FMA && anchor > -1e6F && anchor < 1e6F; }

  HWY_INLINE explicit AnchoredExp(float anchor)
      : least_(splat(anchor - kReach)),
        rounder_(splat(Exponential::kRounder - anchor * Exponential::kLog2E)) {}

  HWY_INLINE Floats add_to(Floats sum, Floats x) const {
    const Exponential e(at_least(least_, x), rounder_);
    return hn::MulAdd(e.scaled_mantissa(), e.power, sum);
  }

 private:
  Floats least_;
  Floats rounder_;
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
