#include "model/attention.h"

#include <algorithm>

namespace tessera {
namespace {

// A tile's scores against 1,024 keys stay in L2, so whole rows can be normalized and no running maximum is
// needed. Larger tiles waste more work above the diagonal.
constexpr std::size_t kQueryTile = 24;

}  // namespace

// Even neighbouring rows are worth copying: a head's part of each lies pages from the next, and packing would
// come back to it several times.
MatrixView Attention::gather(Rows from, std::span<const std::uint32_t> rows) {
  const Rows copy = gathered_.reset(rows.size(), from.width);
  for (std::size_t i = 0; i < rows.size(); ++i) std::copy_n(from[rows[i]], from.width, copy[i]);
  return copy.view();
}

void Attention::attend(Rows queries, Rows keys, Rows values, std::span<const std::uint32_t> rows,
                       float scale) {
  if (queries.count == 0) return;
  keys_.pack(gather(keys, rows).transposed(), choose_backend(Precision::f32));
  values_.pack(gather(values, rows), choose_backend(Precision::f32));
  const std::size_t earlier = rows.size() - queries.count;
  for (std::size_t first = 0; first < queries.count; first += kQueryTile) {
    const Rows tile = queries.range(first, std::min(kQueryTile, queries.count - first));
    const Rows scores = scores_.reset(tile.count, earlier + first + tile.count);
    float sums[kQueryTile];
    matmul_.multiply(tile.view(), keys_,
                     {.data = scores.data, .stride = scores.stride, .columns = scores.width});
    kernels_.causal_exponentials(scores, earlier + first + 1, scale, sums);
    matmul_.multiply(scores.view(), values_, {.data = tile.data, .stride = tile.stride});
    kernels_.divide(tile, sums);
  }
}

}  // namespace tessera
