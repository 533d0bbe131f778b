// Sequences laid end to end, with no padding. One that starts as the previous one does shares those rows, so
// the choices of a question, or questions after the same few-shot prompt, compute their context once.
//
//   sequences   a b c    a b d e    x y
//   their rows  0 1 2    0 1 3 4    5 6
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tessera {

class Batch {
 public:
  struct Range {
    std::size_t first;
    std::size_t count;
  };

  struct Sequence {
    std::vector<std::uint32_t> rows;  // one for each token
    Range own_rows;                   // those of its last tokens, which no earlier sequence has
  };

  // Adds a sequence, and asks for the hidden states at `positions`, which ascend.
  void add(std::span<const std::uint32_t> ids, std::span<const std::uint32_t> positions);

  // The same for its last `wanted` tokens.
  void add(std::span<const std::uint32_t> ids, std::size_t wanted);

  // The rows that add() would take.
  std::size_t rows_for(std::span<const std::uint32_t> ids) const { return ids.size() - shared(ids); }

  std::span<const Sequence> sequences() const { return sequences_; }
  std::size_t rows() const { return ids_.size(); }
  std::uint32_t id(std::size_t row) const { return ids_[row]; }
  std::span<const std::uint32_t> positions() const { return positions_; }

  // The rows asked for, in the order of asking. A shared row may come more than once.
  std::span<const std::uint32_t> outputs() const { return outputs_; }

 private:
  std::size_t shared(std::span<const std::uint32_t> ids) const;

  std::vector<Sequence> sequences_;
  std::vector<std::uint32_t> ids_;
  std::vector<std::uint32_t> positions_;
  std::vector<std::uint32_t> outputs_;
};

}  // namespace tessera
