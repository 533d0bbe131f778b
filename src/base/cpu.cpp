#include "base/cpu.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/error.h"

namespace tessera {
namespace {

constexpr std::array<std::string_view, 4> kNames = {"portable", "avx2", "avx512", "amx"};

#if defined(__x86_64__)
struct Registers {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

Registers extended_features(unsigned subleaf) {
  Registers r;
  __get_cpuid_count(7, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

bool cpu_reports(CpuExtension extension) {
  static const unsigned first = extended_features(0).ecx;
  static const unsigned second = extended_features(1).eax;
  if (extension == CpuExtension::avx512_vnni) return (first >> 11 & 1) != 0;
  return (second >> (extension == CpuExtension::avx_vnni ? 4 : 5) & 1) != 0;
}

// Linux saves the tile registers only for a process that has asked.
bool amx_granted() {
  constexpr unsigned kAmxBf16AndTile = 1U << 22 | 1U << 24;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return (extended_features(0).edx & kAmxBf16AndTile) == kAmxBf16AndTile &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

CpuLevel detect() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (!avx2) return CpuLevel::portable;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (!avx512) return CpuLevel::avx2;
  return amx_granted() ? CpuLevel::amx : CpuLevel::avx512;
}
#else
bool cpu_reports(CpuExtension) { return false; }
CpuLevel detect() { return CpuLevel::portable; }
#endif

CpuLevel best_level() {
  static const CpuLevel level = detect();
  return level;
}

CpuLevel chosen_level() {
  const char* wanted = std::getenv("TESSERA_CPU");
  if (wanted == nullptr || *wanted == '\0') return best_level();
  const auto* found = std::find(kNames.begin(), kNames.end(), wanted);
  if (found == kNames.end())
    fail_usage("TESSERA_CPU={} is no level; use portable, avx2, avx512 or amx", wanted);
  const auto level = static_cast<CpuLevel>(found - kNames.begin());
  if (level > best_level()) {
    fail_usage("TESSERA_CPU={}: this CPU goes up to {}; lower or unset it", wanted, name_of(best_level()));
  }
  return level;
}

}  // namespace

std::string_view name_of(CpuLevel level) { return kNames[static_cast<int>(level)]; }

CpuLevel cpu_level() {
  static const CpuLevel level = chosen_level();
  return level;
}

std::vector<CpuLevel> runnable_cpu_levels() {
  std::vector<CpuLevel> levels;
  for (int i = 0; i <= static_cast<int>(best_level()); ++i) levels.push_back(static_cast<CpuLevel>(i));
  return levels;
}

bool has_extension(CpuExtension extension, CpuLevel level) {
  if (extension == CpuExtension::none) return true;
  const CpuLevel least =
      extension == CpuExtension::avx_vnni ? std::max(best_level(), CpuLevel::avx2) : CpuLevel::avx512;
  return level >= least && cpu_reports(extension);
}

std::size_t l2_cache_bytes() {
  static const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : 512 << 10;
}

}  // namespace tessera
