#include "linalg/backend.h"

#include <algorithm>

#include "linalg/backends.h"

namespace tessera {

std::size_t rows_in_l2(std::size_t row_bytes, std::size_t percent) {
  constexpr std::size_t kStep = 48;
  return std::clamp<std::size_t>(l2_cache_bytes() * percent / 100 / row_bytes / kStep, 2, 10) * kStep;
}

std::span<const MatmulBackend* const> matmul_backends() {
  static const BackendList all = [] {
    BackendList joined;
    for (const BackendList& family : {dnnl_backends(), f32_backends(), i16_backends()})
      joined.insert(joined.end(), family.begin(), family.end());
    return joined;
  }();
  return all;
}

const MatmulBackend& choose_backend(Precision precision, CpuLevel level) {
  if (precision == Precision::automatic) precision = Precision::f32;
  // Each precision has a back end that runs anywhere.
  return **std::ranges::find_if(matmul_backends(), [&](const MatmulBackend* backend) {
    return backend->traits().precision == precision && backend->runs_at(level);
  });
}

}  // namespace tessera
