// Run-time dispatch over Highway's headers. A kernel file is compiled once for each CpuLevel:
//
//   #include "base/simd.h"
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "score/sum.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
//   HWY_BEFORE_NAMESPACE();
//   namespace tessera::HWY_NAMESPACE {
//   float sum(std::span<const float> values) { ... }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace tessera {
//   SumKernel sum_kernel(CpuLevel level) { return TESSERA_KERNEL(level, sum); }
//   }
//   #endif
#pragma once

#if defined(__x86_64__)
// Leaves AVX-512, AVX2 and the baseline: the targets in between would only add build time.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
// Without this, a build for AVX-512 as its baseline would leave out AVX2.
#define HWY_COMPILE_ALL_ATTAINABLE
#define TESSERA_KERNEL(level, name)                      \
  ((level) >= ::tessera::CpuLevel::avx512 ? N_AVX3::name \
   : (level) == ::tessera::CpuLevel::avx2 ? N_AVX2::name \
                                          : HWY_STATIC_DISPATCH(name))
#else
#define HWY_COMPILE_ONLY_STATIC
#define TESSERA_KERNEL(level, name) (static_cast<void>(level), HWY_STATIC_DISPATCH(name))
#endif

#include "base/cpu.h"
