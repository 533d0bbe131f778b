// How the open models share the memory that this process may fill. A model, its baseline and any others draw
// on the same memory, so their claims are added up across the process. No result depends on the outcome.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tessera {

class MemoryClaim {
 public:
  struct Needs {
    std::uint64_t weights = 0;      // bytes, as are the next two
    std::uint64_t kept_row = 0;     // for each row of a pass, also while other models run
    std::uint64_t scratch_row = 0;  // for each row, inside a layer
    std::size_t sparsity = 1;       // a layer has so many experts for each that a token uses
  };

  // `memory` is what available_memory() gave before any weights were copied.
  MemoryClaim(const Needs& needs, std::uint64_t memory);
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim();

  // Whether all open models can stay in memory beside a pass.
  bool fits() const;

  // How many rows a batch should have.
  std::size_t pass_rows(std::size_t threads) const;

  // If they do not fit: the most memory that weights in use and weights read ahead may take together.
  std::uint64_t weight_window() const { return memory_ / 3; }

 private:
  static Needs of_all();
  std::uint64_t beside_weights(const Needs& all) const;

  Needs needs_;
  std::uint64_t memory_;
};

}  // namespace tessera
