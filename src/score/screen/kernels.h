// The vector passes of screening and refining. Rows are padded with zeros to a multiple of 16.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cpu.h"
#include "linalg/matmul.h"
#include "linalg/precision.h"

namespace tessera {

// An entry that reaches one of a token's thresholds. A tile has an entry of the vocabulary in each row and a
// token in each column.
struct Hit {
  std::uint32_t row;
  // As they were compared. Computed again, they might round otherwise, and timing would then matter.
  float upper;
  float priority;
};

// A logit z is taken to be at most z + margins[column] * sizes[row]. Its priority in the token's sample is
// that upper bound, plus bonuses[row], plus its noise, which is drawn from the row's and the column's keys.
struct TileThresholds {
  const float* sizes;
  const float* bonuses;
  const std::uint32_t* row_keys;
  const float* margins;
  const std::uint32_t* column_keys;
  const float* leader_thresholds;  // for the upper bound
  const float* sample_thresholds;  // for the priority
};

// The chance that an entry's noise is at least `needed`. It is close to exp(-needed).
double noise_tail_probability(double needed);

struct ScreenKernels {
  // Products and sums are in f64.
  double (*dot)(std::span<const float> a, const float* b);

  // values = (values - centre) * factors
  void (*balance)(std::span<float> values, const float* centre, const float* factors);

  // The fourth root of the sum of the fourth powers of the blocks' sizes. A block has 1 number, or a
  // multiple of 16.
  float (*size)(std::span<const float> values, const Rounding& rounding);

  // These two work on whole vectors, so whatever has a value for each column needs a multiple of 16.
  void (*add_to_columns)(const MatmulTile& tile, const float* offsets);
  // Lists what reaches either threshold: counts[column] entries from found[column * tile.rows] on. Nothing
  // reaches NaN.
  void (*find_hits)(const MatmulTile& tile, const TileThresholds& thresholds, Hit* found,
                    std::uint32_t* counts);
};

const ScreenKernels& screen_kernels(CpuLevel level);

}  // namespace tessera
