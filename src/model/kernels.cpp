#include "model/kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

constexpr FloatTag kFloats;

HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }

// row[i] = compute(i), a vector at a time.
template <class Compute>
HWY_INLINE void fill(float* row, std::size_t width, const Compute& compute) {
  std::size_t i = 0;
  for (; i + kLanes <= width; i += kLanes) hn::StoreU(compute(i), kFloats, row + i);
  if (i < width) hn::BlendedStore(compute(i), hn::FirstN(kFloats, width - i), kFloats, row + i);
}

// The sum of compute(i) over a row.
template <class Compute>
HWY_INLINE float sum(std::size_t width, const Compute& compute) {
  Floats total = hn::Zero(kFloats);
  std::size_t i = 0;
  for (; i + kLanes <= width; i += kLanes) total = hn::Add(total, compute(i));
  if (i < width) total = hn::Add(total, hn::IfThenElseZero(hn::FirstN(kFloats, width - i), compute(i)));
  return hn::GetLane(hn::SumOfLanes(kFloats, total));
}

HWY_INLINE float maximum(const float* row, std::size_t width) {
  Floats most = splat(-std::numeric_limits<float>::infinity());
  std::size_t i = 0;
  for (; i + 2 * kLanes <= width; i += 2 * kLanes)
    most = hn::Max(most, hn::Max(load(row + i), load(row + i + kLanes)));
  for (; i < width; i += kLanes)
    most = hn::IfThenElse(hn::FirstN(kFloats, width - i), hn::Max(most, load(row + i)), most);
  return hn::GetLane(hn::MaxOfLanes(kFloats, most));
}

// exp(x) for x up to 0, or NaN. Below e^-50 nothing changes at f32's precision, and stopping there keeps
// subnormal numbers, which are slow on some CPUs, out of the products.
HWY_INLINE Floats decay(Floats x) {
  return Exponential(hn::IfThenElse(hn::Lt(x, splat(-50)), splat(-50), x)).value();
}

// x * sigmoid(gate), where the gate has the sign of x.
HWY_INLINE Floats gated(Floats x, Floats minus_gate_size) {
  const Floats e = decay(minus_gate_size);
  return hn::Div(hn::Max(x, hn::Mul(x, e)), hn::Add(splat(1), e));
}

template <Activation kind>
HWY_INLINE Floats activate(Floats x) {
  if constexpr (kind == Activation::gelu_tanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2u), where u = sqrt(2 / pi) * (x + 0.044715 x^3).
    constexpr float kLinear = -1.5957691216F;
    return gated(x,
                 hn::Mul(hn::Abs(x), hn::MulAdd(hn::Mul(x, x), splat(kLinear * 0.044715F), splat(kLinear))));
  } else if constexpr (kind == Activation::gelu_erf) {
    // The normal distribution's tail beyond |x|, within 7.5e-8: Abramowitz and Stegun, 26.2.17.
    const Floats t = hn::Div(splat(1), hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1)));
    Floats series = splat(1.330274429F);
    for (const float c : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F, 0.0F}) {
      series = hn::MulAdd(series, t, splat(c));
    }
    const Floats density = hn::Mul(splat(0.3989422804F), decay(hn::Mul(hn::Mul(x, x), splat(-0.5F))));
    const Floats tail = hn::Mul(density, series);
    return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
  } else if constexpr (kind == Activation::relu) {
    return hn::IfThenZeroElse(hn::Lt(x, splat(0)), x);
  } else if constexpr (kind == Activation::silu) {
    return gated(x, hn::Neg(hn::Abs(x)));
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
    const Floats mean = splat(sum(in.width, [&](std::size_t i) HWY_ATTR { return load(row + i); }) / width);
    const auto centred = [&](std::size_t i) HWY_ATTR { return hn::Sub(load(row + i), mean); };
    const float squares =
        sum(in.width, [&](std::size_t i) HWY_ATTR { return hn::Mul(centred(i), centred(i)); });
    const Floats scale = splat(1 / std::sqrt(squares / width + epsilon));
    fill(out[r], in.width, [&](std::size_t i) HWY_ATTR {
      return hn::MulAdd(hn::Mul(centred(i), scale), load(gain + i), load(bias + i));
    });
  }
}

void causal_exponentials(Rows scores, std::size_t first_length, float scale, float* sums) {
  for (std::size_t r = 0; r < scores.count; ++r) {
    float* row = scores[r];
    const std::size_t length = first_length + r;
    const Floats most = splat(maximum(row, length));
    fill(row, length,
         [&](std::size_t i) HWY_ATTR { return decay(hn::Mul(hn::Sub(load(row + i), most), splat(scale))); });
    sums[r] = sum(length, [&](std::size_t i) HWY_ATTR { return load(row + i); });
    std::fill(row + length, row + scores.width, 0.0F);
  }
}

constexpr LayerKernels kLayerKernels = {layer_norm, add_bias, causal_exponentials};

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

LayerKernels layer_kernels(CpuLevel level) { return TESSERA_KERNEL(level, kLayerKernels); }

}  // namespace tessera
#endif
