// The range of a logit scale, a soft cap or the weight of z-loss, within which f32 arithmetic stays finite.
#pragma once

namespace tessera {

constexpr double kLeastFactor = 1e-9;
constexpr double kMostFactor = 1e9;

}  // namespace tessera
