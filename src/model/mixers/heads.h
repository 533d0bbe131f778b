// The queries, keys and values of a whole batch, and attention over them on all threads.
#pragma once

#include <cstddef>

#include "model/mixers/attention_kernel.h"
#include "model/residual.h"

namespace tessera {

// Each head of keys and values is packed by itself, once for all the heads of queries that share it.
struct KeysValues {
  std::size_t heads;
  Rows all;  // the first head's keys, its values, the second head's keys and so on

  Rows keys(std::size_t head) const { return all.range(2 * head * rows(), rows()); }
  Rows values(std::size_t head) const { return all.range((2 * head + 1) * rows(), rows()); }
  std::size_t rows() const { return all.count / (2 * heads); }
};

// The heads of `queries` and of the result lie side by side. `options` has a task's scale and what follows
// it.
Rows attend_batch(const Step& step, Rows queries, const KeysValues& keys_values,
                  const AttentionTask& options);

}  // namespace tessera
