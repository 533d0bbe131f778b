#include "model/rotary.h"

#include <cmath>

namespace tessera {

// Angles are rounded to f32, as they are in training, and in transformers even for a model in float64.
void RotaryTable::extend(const Batch& batch) {
  const auto fill = [&](std::vector<Turn>& turns, const std::vector<float>& frequencies) {
    const std::size_t pairs = frequencies.size();
    for (std::size_t i = turns.size(); i < batch.longest() * pairs; ++i) {
      const std::size_t position = i / pairs;
      const float angle = static_cast<float>(position) * frequencies[i % pairs];
      turns.push_back({std::cos(angle) * rope_.magnitude, std::sin(angle) * rope_.magnitude});
    }
  };
  fill(turns_, rope_.frequencies);
  fill(long_turns_, rope_.long_frequencies);
}

void RotaryTable::rotate(Rows heads, std::size_t step, const Batch& batch, std::size_t first) const {
  const std::size_t pairs = rope_.frequencies.size();
  const std::size_t next = rope_.adjacent_pairs ? 2 : 1;
  const std::size_t partner = rope_.adjacent_pairs ? 1 : pairs;
  for (std::size_t row = 0; row < heads.count; ++row) {
    const std::vector<Turn>& table =
        batch.is_long(first + row) && !long_turns_.empty() ? long_turns_ : turns_;
    const std::span turns = std::span(table).subspan(batch.position(first + row) * pairs, pairs);
    for (std::size_t column = 0; column < heads.width; column += step) {
      for (float* pair = heads[row] + column; const auto [cos, sin] : turns) {
        const float x = pair[0];
        const float y = pair[partner];
        pair[0] = x * cos - y * sin;
        pair[partner] = y * cos + x * sin;
        pair += next;
      }
    }
  }
}

}  // namespace tessera
