#include "model/kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }

// row[i] = compute(i), a vector at a time.
template <class Compute>
HWY_INLINE void fill(float* row, std::size_t width, const Compute& compute) {
  const std::size_t lanes = hn::Lanes(kFloats);
  std::size_t i = 0;
  for (; i + lanes <= width; i += lanes) hn::StoreU(compute(i), kFloats, row + i);
  if (i < width) hn::BlendedStore(compute(i), hn::FirstN(kFloats, width - i), kFloats, row + i);
}

// The sum of compute(i) over a row.
template <class Compute>
HWY_INLINE float sum(std::size_t width, const Compute& compute) {
  const std::size_t lanes = hn::Lanes(kFloats);
  Floats total = hn::Zero(kFloats);
  std::size_t i = 0;
  for (; i + lanes <= width; i += lanes) total = hn::Add(total, compute(i));
  if (i < width) total = hn::Add(total, hn::IfThenElseZero(hn::FirstN(kFloats, width - i), compute(i)));
  return hn::GetLane(hn::SumOfLanes(kFloats, total));
}

HWY_INLINE float maximum(const float* row, std::size_t width) {
  const std::size_t lanes = hn::Lanes(kFloats);
  Floats most = all(-std::numeric_limits<float>::infinity());
  std::size_t i = 0;
  for (; i + lanes <= width; i += lanes) most = hn::Max(most, load(row + i));
  if (i < width) most = hn::IfThenElse(hn::FirstN(kFloats, width - i), hn::Max(most, load(row + i)), most);
  return hn::GetLane(hn::MaxOfLanes(kFloats, most));
}

// Past e^±50 nothing changes at f32's precision. Stopping there keeps subnormal numbers, which are slow on
// some CPUs, out of the products.
HWY_INLINE Floats bounded_exp(Floats x) { return hn::Exp(kFloats, hn::Min(all(50), hn::Max(all(-50), x))); }

// x * sigmoid(-minus_gate)
HWY_INLINE Floats gated(Floats x, Floats minus_gate) {
  return hn::Div(x, hn::Add(all(1), bounded_exp(minus_gate)));
}

template <Activation kind>
HWY_INLINE Floats activate(Floats x) {
  if constexpr (kind == Activation::gelu_tanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2u), where u = sqrt(2 / pi) * (x + 0.044715 x^3).
    constexpr float kLinear = -1.5957691216F;
    return gated(x, hn::Mul(x, hn::MulAdd(hn::Mul(x, x), all(kLinear * 0.044715F), all(kLinear))));
  } else if constexpr (kind == Activation::gelu_erf) {
    // The normal distribution's tail beyond |x|, within 7.5e-8: Abramowitz and Stegun, 26.2.17.
    const Floats t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.2316419F), all(1)));
    Floats series = all(1.330274429F);
    for (const float c : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F, 0.0F}) {
      series = hn::MulAdd(series, t, all(c));
    }
    const Floats density = hn::Mul(all(0.3989422804F), bounded_exp(hn::Mul(hn::Mul(x, x), all(-0.5F))));
    const Floats tail = hn::Mul(density, series);
    return hn::Mul(x, hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(1), tail)));
  } else if constexpr (kind == Activation::relu) {
    return hn::IfThenZeroElse(hn::Lt(x, all(0)), x);
  } else if constexpr (kind == Activation::silu) {
    return gated(x, hn::Neg(x));
  } else {
    return x;
  }
}

template <Activation kind>
void add_bias_then(Rows rows, const float* bias) {
  for (std::size_t r = 0; r < rows.count; ++r) {
    float* row = rows[r];
    fill(row, rows.width,
         [&](std::size_t i) HWY_ATTR { return activate<kind>(hn::Add(load(row + i), load(bias + i))); });
  }
}

void add_bias(Rows rows, const float* bias, Activation activation) {
  switch (activation) {
    case Activation::none:
      return add_bias_then<Activation::none>(rows, bias);
    case Activation::gelu_tanh:
      return add_bias_then<Activation::gelu_tanh>(rows, bias);
    case Activation::gelu_erf:
      return add_bias_then<Activation::gelu_erf>(rows, bias);
    case Activation::relu:
      return add_bias_then<Activation::relu>(rows, bias);
    case Activation::silu:
      return add_bias_then<Activation::silu>(rows, bias);
  }
}

// The variance takes a pass of its own: E[x^2] - E[x]^2 cancels badly where the mean is large.
void layer_norm(Rows in, const float* gain, const float* bias, float epsilon, Rows out) {
  const auto width = static_cast<float>(in.width);
  for (std::size_t r = 0; r < in.count; ++r) {
    const float* row = in[r];
    const Floats mean = all(sum(in.width, [&](std::size_t i) HWY_ATTR { return load(row + i); }) / width);
    const auto centred = [&](std::size_t i) HWY_ATTR { return hn::Sub(load(row + i), mean); };
    const float squares =
        sum(in.width, [&](std::size_t i) HWY_ATTR { return hn::Mul(centred(i), centred(i)); });
    const Floats scale = all(1 / std::sqrt(squares / width + epsilon));
    fill(out[r], in.width, [&](std::size_t i) HWY_ATTR {
      return hn::MulAdd(hn::Mul(centred(i), scale), load(gain + i), load(bias + i));
    });
  }
}

void causal_exponentials(Rows scores, std::size_t first_length, float scale, float* sums) {
  for (std::size_t r = 0; r < scores.count; ++r) {
    float* row = scores[r];
    const std::size_t length = first_length + r;
    const Floats most = all(maximum(row, length));
    fill(row, length, [&](std::size_t i) HWY_ATTR {
      return bounded_exp(hn::Mul(hn::Sub(load(row + i), most), all(scale)));
    });
    sums[r] = sum(length, [&](std::size_t i) HWY_ATTR { return load(row + i); });
    std::fill(row + length, row + scores.width, 0.0F);
  }
}

void divide(Rows rows, const float* divisors) {
  for (std::size_t r = 0; r < rows.count; ++r) {
    float* row = rows[r];
    const Floats factor = all(1 / divisors[r]);
    fill(row, rows.width, [&](std::size_t i) HWY_ATTR { return hn::Mul(load(row + i), factor); });
  }
}

constexpr LayerKernels kLayerKernels = {layer_norm, add_bias, causal_exponentials, divide};

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

LayerKernels layer_kernels(CpuLevel level) { return TESSERA_KERNEL(level, kLayerKernels); }

}  // namespace tessera
#endif
