// Attention over the queries, keys and values of a whole batch, on all threads.
#pragma once

#include "model/mixers/attention_kernel.h"
#include "model/residual.h"

namespace tessera {

// The heads of `queries` and of the result lie side by side. `options` has a task's scale and what follows
// it, with the sinks of all heads. The result may overwrite the queries.
Rows attend_batch(const Step& step, Rows queries, const KeysValues& keys_values,
                  const AttentionTask& options);

}  // namespace tessera
