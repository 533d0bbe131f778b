// Rotary position embeddings (RoPE): pairs of a head's dimensions turn by angles that grow with the position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tessera {

struct Rope {
  std::vector<float> frequencies;  // radians a position, for each pair. Later dimensions stay as they are.
  float magnitude = 1;
  std::size_t short_context = SIZE_MAX;  // the longest sequence that the frequencies are for
  bool adjacent_pairs = false;           // dimension 2i goes with 2i + 1, and not i with i + pairs

  bool operator==(const Rope&) const = default;
};

class RotaryTable {
 public:
  explicit RotaryTable(Rope rope) : rope_(std::move(rope)) {}

  const Rope& rope() const { return rope_; }

  // Makes the table cover at least this many positions.
  void extend(std::size_t positions);

  void rotate(float* head, std::size_t position) const;

 private:
  struct Turn {
    float cos;
    float sin;
  };

  Rope rope_;
  std::vector<Turn> turns_;  // [position, pair]
};

}  // namespace tessera
