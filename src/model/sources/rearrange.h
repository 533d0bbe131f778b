// Copies of weights in another order, or with other values.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "tensor/weight_matrix.h"

namespace tessera {

// One matrix below the other. The stored type stays if rows can be copied as they are, and otherwise it is
// f32.
Tensor stacked(const std::vector<MatrixView>& parts);

// The same values in one row of f32, each changed by the function.
Tensor mapped(const MatrixView& values, const std::function<float(float)>& change);

// The rows from `first` on are runs of `length` that lie [inner, outer], and this lays them [outer, inner].
// That repeats until the rows end.
struct Regrouping {
  std::size_t outer;
  std::size_t inner;
  std::size_t length = 1;
  std::size_t first = 0;
};
WeightMatrix regrouped(const WeightMatrix& matrix, const Regrouping& how);

}  // namespace tessera
