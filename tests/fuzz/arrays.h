// What the targets for array files ask of them.
#pragma once

#include "fuzz/fuzz.h"
#include "tensor/array_file.h"

namespace tessera::fuzz {

// Reads both ends of each array, in both ways, so that a sanitizer sees one that reaches past its file.
inline void read_arrays(std::string_view bytes) {
  const ArrayFile file("input", bytes);
  for (const std::string& name : file.names()) {
    Tensor tensor;
    if (!accepts([&] { tensor = file.get(name); }) || tensor.count() == 0) continue;
    const MatrixView matrix = tensor.matrix();
    for (const std::uint64_t index : {std::uint64_t{0}, tensor.count() / 3, tensor.count() - 1}) {
      const double in_matrix = matrix.at(tensor.matrix_row(index / matrix.columns), index % matrix.columns);
      expect(std::bit_cast<std::uint64_t>(in_matrix) == std::bit_cast<std::uint64_t>(tensor.real(index)),
             "an array and its matrix hold the same numbers");
    }
  }
}

}  // namespace tessera::fuzz
