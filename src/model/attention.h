// Causal attention for one head of one sequence, a tile of queries at a time.
#pragma once

#include <cstdint>
#include <span>

#include "linalg/matmul.h"
#include "model/kernels.h"
#include "model/rows.h"

namespace tessera {

// One thread's scratch space.
class Attention {
 public:
  // The sequence is at `rows`. Each of its last tokens gets its mixture of the values, in a row of `out`.
  void attend(Rows queries, Rows keys, Rows values, std::span<const std::uint32_t> rows, float scale,
              Rows out);

 private:
  LayerKernels kernels_ = layer_kernels();
  Matmul matmul_;
  PackedMatrix keys_;
  PackedMatrix values_;
  RowBuffer gathered_;
  RowBuffer scores_;
};

}  // namespace tessera
