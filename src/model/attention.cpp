#include "model/attention.h"

#include <algorithm>

namespace tessera {
namespace {

// A tile's scores against 1,024 keys stay in L2, so whole rows can be normalized and no running maximum is
// needed. Larger tiles waste more work above the diagonal.
constexpr std::size_t kQueryTile = 24;

}  // namespace

void Attention::attend(Rows queries, Rows keys, Rows values, std::span<const std::uint32_t> rows, float scale,
                       Rows out) {
  if (out.count == 0) return;
  // Even neighbouring rows are worth copying: a head's part of each lies pages from the next, and packing
  // would come back to it several times.
  const Rows copy = gathered_.reset(rows.size(), out.width);
  keys_.pack(gather(keys, rows, copy).view().transposed(), choose_backend(Precision::f32));
  values_.pack(gather(values, rows, copy).view(), choose_backend(Precision::f32));
  gather(queries, rows.last(out.count), copy);
  const std::size_t earlier = rows.size() - out.count;
  for (std::size_t first = 0; first < out.count; first += kQueryTile) {
    const Rows tile = out.range(first, std::min(kQueryTile, out.count - first));
    const Rows scores = scores_.reset(tile.count, earlier + first + tile.count);
    float sums[kQueryTile];
    matmul_.multiply(copy.range(first, tile.count).view(), keys_,
                     {.data = scores.data, .stride = scores.stride, .columns = scores.width});
    kernels_.causal_exponentials(scores, earlier + first + 1, scale, sums);
    matmul_.multiply(scores.view(), values_, {.data = tile.data, .stride = tile.stride});
    for (std::size_t i = 0; i < tile.count; ++i) {
      for (const float factor = 1 / sums[i]; float& value : std::span(tile[i], tile.width)) value *= factor;
    }
  }
}

}  // namespace tessera
