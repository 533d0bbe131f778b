#include <atomic>

#include "model/workspace.h"
#include "support/catch.h"

namespace tessera {

TEST_CASE("blocks cover the rows, and pad no more of a back end's tiles than one product would") {
  ThreadPool pool(3);
  for (const MatmulBackend* backend : matmul_backends()) {
    const std::size_t tile = backend->traits().row_tile;
    for (const std::size_t rows : {1, 129, 511, 1022, 5000}) {
      std::atomic<std::size_t> covered = 0;
      std::atomic<std::size_t> padded = 0;
      Workspace(pool, *backend).for_each_block(rows, [&](const Block& block) {
        covered += block.count;
        padded += round_up(block.count, tile);
      });
      CAPTURE(backend->traits().name, rows);
      CHECK(covered == rows);
      CHECK(padded == round_up(rows, tile));
    }
  }
}

}  // namespace tessera
