// Files built into the binary by tessera_embed() in CMake. They start on a 64-byte boundary.
#pragma once

#include <cstddef>
#include <string_view>

// At namespace scope, defines `std::string_view name()`.
#define TESSERA_EMBEDDED(name)                                                        \
  extern "C" const char tessera_##name##_begin[], tessera_##name##_end[];             \
  static std::string_view name() {                                                    \
    return {tessera_##name##_begin,                                                   \
            static_cast<std::size_t>(tessera_##name##_end - tessera_##name##_begin)}; \
  }
