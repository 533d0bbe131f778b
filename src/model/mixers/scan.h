// The recurrence of linear attention, for one head. Its state S is [key width, value width]. At each token,
//
//   S *= decay;   S += key^T * rate * (value - key * S);   out = query * S
//
// or, as Mamba-2 has it, the same without "- key * S". The state forks where the batch does. Tokens go one by
// one, so that no bit depends on where a branch starts, and a strip of the state stays in L1 throughout.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "base/cpu.h"
#include "model/batch.h"
#include "model/rows.h"
#include "model/workspace.h"

namespace tessera {

// Each has a row for each row of the batch.
struct ScanTask {
  Rows queries;
  Rows keys;
  Rows values;
  Rows decays;            // one column
  Rows rates;             // one column
  Rows out;               // may be `values`
  bool corrects = false;  // subtracts what the state already gives for the key
};

void scan(const Batch& batch, const ScanTask& task, Buffer<float>& scratch, CpuLevel level = cpu_level());

// All heads, on all threads.
void scan_heads(const Batch& batch, const std::vector<ScanTask>& heads, Workspace& workspace);

inline float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

}  // namespace tessera
