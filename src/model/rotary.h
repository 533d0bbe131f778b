// Rotary position embeddings (RoPE): pairs of a head's dimensions turn by angles that grow with the position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "model/batch.h"
#include "model/rows.h"

namespace tessera {

struct Rope {
  std::vector<float> frequencies;  // radians a position, for each pair. Later dimensions stay as they are.
  float magnitude = 1;
  bool adjacent_pairs = false;  // dimension 2i goes with 2i + 1, and not i with i + pairs
  std::size_t short_context = SIZE_MAX;
  std::vector<float> long_frequencies;  // LongRoPE's, for all of a sequence that is longer than that

  bool operator==(const Rope&) const = default;
};

class RotaryTable {
 public:
  explicit RotaryTable(Rope rope) : rope_(std::move(rope)) {}

  const Rope& rope() const { return rope_; }

  // Makes the table cover the batch's positions.
  void extend(const Batch& batch);

  // Turns a head in every `step` columns, of the batch's rows from `first` on.
  void rotate(Rows heads, std::size_t step, const Batch& batch, std::size_t first) const;

 private:
  struct Turn {
    float cos;
    float sin;
  };

  Rope rope_;
  std::vector<Turn> turns_;  // [position, pair]
  std::vector<Turn> long_turns_;
};

}  // namespace tessera
