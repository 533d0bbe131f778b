#include "model/kernels.h"

#include <cmath>
#include <type_traits>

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
  } else if constexpr (kind == Activation::gelu_sigmoid) {
    return gated(x, hn::Mul(hn::Abs(x), splat(-1.702F)));
  } else if constexpr (kind == Activation::relu_squared) {
    return hn::Mul(activate<Activation::relu>(x), x);
  } else if constexpr (kind == Activation::sigmoid) {
    const Floats e = decay(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), e, splat(1)), hn::Add(splat(1), e));
  } else {
    return x;
  }
}

// rows[r][i] = compute(activation, r, i). The activation is chosen once, outside the loops.
template <class Compute>
HWY_INLINE void fill_activated(Rows rows, Activation activation, const Compute& compute) {
  const auto run = [&](auto kind) HWY_ATTR {
    const auto function = [](Floats x) HWY_ATTR { return activate<decltype(kind)::value>(x); };
    for (std::size_t r = 0; r < rows.count; ++r)
      fill(rows[r], rows.width, [&](std::size_t i) HWY_ATTR { return compute(function, r, i); });
  };
  switch (activation) {
    case Activation::none:
      return run(std::integral_constant<Activation, Activation::none>());
    case Activation::gelu_tanh:
      return run(std::integral_constant<Activation, Activation::gelu_tanh>());
    case Activation::gelu_erf:
      return run(std::integral_constant<Activation, Activation::gelu_erf>());
    case Activation::relu:
      return run(std::integral_constant<Activation, Activation::relu>());
    case Activation::silu:
      return run(std::integral_constant<Activation, Activation::silu>());
    case Activation::gelu_sigmoid:
      return run(std::integral_constant<Activation, Activation::gelu_sigmoid>());
    case Activation::relu_squared:
      return run(std::integral_constant<Activation, Activation::relu_squared>());
    case Activation::sigmoid:
      return run(std::integral_constant<Activation, Activation::sigmoid>());
  }
}

[[gnu::flatten]] void add_bias(Rows rows, const float* bias, Activation activation) {
  fill_activated(rows, activation, [=](auto function, std::size_t r, std::size_t i) HWY_ATTR {
    return function(hn::Add(load(rows[r] + i), load(bias + i)));
  });
}

[[gnu::flatten]] void gate(Rows gates, Rows values, Activation activation) {
  fill_activated(gates, activation, [=](auto function, std::size_t r, std::size_t i) HWY_ATTR {
    return hn::Mul(function(load(gates[r] + i)), load(values[r] + i));
  });
}

void weigh_rows(std::span<const float* const> rows, Rows weights, std::span<float> out) {
  fill(out.data(), out.size(), [=](std::size_t i) HWY_ATTR {
    Floats total = splat(0);
    for (std::size_t r = 0; r < rows.size(); ++r)
      total = hn::MulAdd(load(weights[r] + i), load(rows[r] + i), total);
    return total;
  });
}

// The variance takes a pass of its own: E[x^2] - E[x]^2 cancels badly where the mean is large.
void normalize(NormKind kind, Rows in, const float* gain, const float* bias, float epsilon, Rows out) {
  const auto width = static_cast<float>(in.width);
  for (std::size_t r = 0; r < in.count; ++r) {
    const float* row = in[r];
    const auto value = [&](std::size_t i) HWY_ATTR { return load(row + i); };
    const Floats mean = splat(kind == NormKind::rms ? 0 : sum(in.width, value) / width);
    const auto centred = [&](std::size_t i) HWY_ATTR { return hn::Sub(load(row + i), mean); };
    const float squares =
        sum(in.width, [&](std::size_t i) HWY_ATTR { return hn::Mul(centred(i), centred(i)); });
    const Floats scale = splat(1 / std::sqrt(squares / width + epsilon));
    fill(out[r], in.width, [&](std::size_t i) HWY_ATTR {
      return hn::MulAdd(hn::Mul(centred(i), scale), load(gain + i), load(bias + i));
    });
  }
}

constexpr LayerKernels kLayerKernels = {normalize, add_bias, gate, weigh_rows};

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

LayerKernels layer_kernels(CpuLevel level) { return TESSERA_KERNEL(level, kLayerKernels); }

}  // namespace tessera
#endif
