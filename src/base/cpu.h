// What this CPU can run, and how large its caches are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tessera {

// Each level includes those before it. On Arm, `portable` is NEON.
enum class CpuLevel : std::uint8_t { portable, avx2, avx512, amx };

std::string_view name_of(CpuLevel level);

// The CPU's best level, or the one in TESSERA_CPU. Fails if that is unknown or more than the CPU has.
CpuLevel cpu_level();

// Every level that the CPU can run, for tests that compare kernels.
std::vector<CpuLevel> runnable_cpu_levels();

// Whether bf16 products run in hardware (AVX-512 BF16 or AMX) at this level.
bool has_bf16_products(CpuLevel level);

std::size_t l2_cache_bytes();

}  // namespace tessera
