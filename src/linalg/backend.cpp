#include "linalg/backend.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "linalg/backends.h"

namespace tessera {
namespace {

BackendList forced_backends() {
  BackendList forced;
  const char* variable = std::getenv("TESSERA_MATMUL");
  for (std::string_view names = variable == nullptr ? "" : variable; !names.empty();) {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    forced.push_back(&backend_named(name));
    if (!forced.back()->runs_at(cpu_level())) fail_usage("TESSERA_MATMUL: {} does not run here", name);
  }
  return forced;
}

bool suits_this_cpu(MatmulBackend::Use use) {
  return use == MatmulBackend::Use::anywhere ||
         (use == MatmulBackend::Use::with_spare_adders && has_spare_adders());
}

}  // namespace

bool has_spare_adders() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") != 0;
#else
  return false;
#endif
}

std::size_t rows_in_l2(std::size_t row_bytes, std::size_t percent) {
  constexpr std::size_t kStep = 48;
  return std::clamp<std::size_t>(l2_cache_bytes() * percent / 100 / row_bytes / kStep, 2, 10) * kStep;
}

std::span<const MatmulBackend* const> matmul_backends() {
  static const BackendList all = [] {
    BackendList joined;
    for (const BackendList& family : {dnnl_backends(), winograd_backends(), f32_backends(), i16_backends()})
      joined.insert(joined.end(), family.begin(), family.end());
    return joined;
  }();
  return all;
}

const MatmulBackend& backend_named(std::string_view name) {
  for (const MatmulBackend* backend : matmul_backends()) {
    if (backend->traits().name == name) return *backend;
  }
  fail_usage("no matmul back end is named {}", name);
}

const MatmulBackend& choose_backend(Precision precision, CpuLevel level) {
  static const BackendList forced = forced_backends();
  for (const MatmulBackend* backend : forced) {
    if (backend->traits().precision == precision) return *backend;
  }
  for (const MatmulBackend* backend : matmul_backends()) {
    const MatmulBackend::Traits& traits = backend->traits();
    if (traits.precision == precision && suits_this_cpu(traits.use) && backend->runs_at(level))
      return *backend;
  }
  // Each of the other precisions has a back end that runs anywhere.
  return choose_backend(Precision::f32, level);
}

}  // namespace tessera
