#include "linalg/backend.h"

#include <algorithm>

#include "linalg/backends.h"

namespace tessera {

std::span<const MatmulBackend* const> matmul_backends() {
  static const BackendList all = [] {
    BackendList joined;
    for (const BackendList& family : {dnnl_backends(), f32_backends()})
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
