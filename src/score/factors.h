// The range of a logit scale, a soft cap or the weight of z-loss, within which f32 arithmetic stays finite.
#pragma once

namespace tessera {

constexpr double kMinFactor = 1e-9;
constexpr double kMaxFactor = 1e9;

}  // namespace tessera
