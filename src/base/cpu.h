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

// Instructions that only some CPUs of a level have.
enum class CpuExtension : std::uint8_t { none, avx_vnni, avx512_vnni, avx512_bf16 };

// AVX-VNNI counts only at the CPU's best level, so that TESSERA_CPU=avx2 on a newer CPU means plain AVX2.
bool has_extension(CpuExtension extension, CpuLevel level);

std::size_t l2_cache_bytes();

}  // namespace tessera
