// Vector passes over a tile of logits. A NaN among the logits always reaches the sum of exponentials.
#pragma once

#include <cstddef>
#include <span>

#include "base/cpu.h"
#include "linalg/matmul.h"
#include "score/scorer.h"

namespace tessera {

struct MaxAndSum {
  float max;
  float sum_exp;  // of exp(z - max)
};

struct LogitKernels {
  // One token's logits, side by side, in f32, f16 or bf16.
  MaxAndSum (*reduce_row)(const char* logits, ElementType type, std::size_t count);

  // An f32 tile with a token in each column, so that tokens lie in lanes and need no horizontal step. The
  // tile's rows, `max` and `sum_exp` need room for a multiple of 16 columns.
  void (*reduce_columns)(const MatrixView& tile, float* max, float* sum_exp);

  // The optional statistics of one token. `max` is finite.
  double (*sum)(std::span<const float> logits, float max);
  float (*sum_weighted)(std::span<const float> logits, float max);  // of exp(z - max) * (z - max)
  std::size_t (*count_above)(std::span<const float> logits, float threshold);
  std::size_t (*find_above)(std::span<const float> logits, float threshold);  // the size if there is none

  // A pair of tiles in either layout, given their maxima. Ids count from the tile's first. The sum is NaN
  // where f32 cannot hold its terms, as when only the model masks an entry: scalar_sum_log_ratio() then can.
  Divergence (*compare_rows)(std::span<const float> logits, std::span<const float> baseline, float max,
                             float baseline_max);
  void (*compare_columns)(const MatrixView& tile, const MatrixView& baseline, const float* max,
                          const float* baseline_max, Divergence* out);
};

// The scalar reference of Divergence::sum_log_ratio, in f64, for one row of each.
double scalar_sum_log_ratio(const MatrixView& logits, const MatrixView& baseline, double max,
                            double baseline_max);

const LogitKernels& logit_kernels(CpuLevel level);

// z = scale * (z + bias[row]), then softcap * tanh(z / softcap), in whole vectors. `bias` may be null.
void adjust_logits(const MatmulTile& tile, const float* bias, const ScorerOptions& options);

}  // namespace tessera
