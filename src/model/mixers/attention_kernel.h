// Causal attention, tiled with a running softmax, so that its memory does not grow with the sequence.
#pragma once

#include <cstdint>
#include <span>

#include "base/cpu.h"
#include "model/rows.h"

namespace tessera {

// A task is quickest if its tokens are a multiple of this.
constexpr std::size_t kAttentionGrain = 48;

// The heads that share one head of keys and values, for some tokens of one sequence.
struct AttentionTask {
  Rows queries;  // the heads lie side by side
  Rows keys;
  Rows values;
  std::span<const std::uint32_t> rows;  // where the sequence so far lies in those three
  Rows out;                             // as many heads as `queries`, with a row for each of the last tokens

  float scale = 1;
  float softcap = 0;             // 0 for none
  std::size_t window = 0;        // how many tokens each one sees, itself included; 0 for all
  const float* sinks = nullptr;  // for each head, the score of a key whose value is zero
};

// A token's bits do not depend on which others are in its task. Its result may take the place of its queries.
void attend(const AttentionTask& task, Buffer<float>& scratch, CpuLevel level = cpu_level());

}  // namespace tessera
