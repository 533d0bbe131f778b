#include "model/rotary.h"

#include <cmath>

namespace tessera {

// Angles are rounded to f32, as they are in training, and in transformers even for a model in float64.
void RotaryTable::extend(std::size_t positions) {
  const std::size_t pairs = rope_.frequencies.size();
  for (std::size_t i = turns_.size(); i < positions * pairs; ++i) {
    const std::size_t position = i / pairs;
    const float angle = static_cast<float>(position) * rope_.frequencies[i % pairs];
    turns_.push_back({std::cos(angle) * rope_.magnitude, std::sin(angle) * rope_.magnitude});
  }
}

void RotaryTable::rotate(float* head, std::size_t position) const {
  const std::size_t pairs = rope_.frequencies.size();
  const std::size_t step = rope_.adjacent_pairs ? 2 : 1;
  const std::size_t partner = rope_.adjacent_pairs ? 1 : pairs;
  for (std::size_t i = 0; i < pairs; ++i, head += step) {
    const auto [cos, sin] = turns_[position * pairs + i];
    const float x = head[0];
    const float y = head[partner];
    head[0] = x * cos - y * sin;
    head[partner] = y * cos + x * sin;
  }
}

}  // namespace tessera
