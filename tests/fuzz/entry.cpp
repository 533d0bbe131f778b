// libFuzzer's way in. Each program is compiled with the name of its target.
#include <cstdint>

#include "fuzz/fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tessera::fuzz::run(tessera::fuzz::TESSERA_FUZZ_TARGET, {reinterpret_cast<const char*>(data), size});
  return 0;
}
