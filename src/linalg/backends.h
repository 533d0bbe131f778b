// The families of back ends, each from a file of its own. backend.cpp joins them in one list.
#pragma once

#include <vector>

#include "linalg/backend.h"

namespace tessera {

using BackendList = std::vector<const MatmulBackend*>;

// Highway's FMA kernel, on operands as they are or rounded to bf16.
BackendList f32_backends();

// oneDNN's bf16 kernels, for AMX and AVX-512 BF16.
BackendList dnnl_backends();

// oneDNN again, with one operand or both split into a bf16 number and a bf16 remainder: 16 bits in all. Null
// unless that beats f32 at this level, as only AMX does. With `in_f32` any CPU runs the same calls, for
// tests.
const MatmulBackend* split_backend(bool split_left, bool split_right, CpuLevel level, bool in_f32 = false);

}  // namespace tessera
