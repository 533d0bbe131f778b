#include "model/mixers/heads.h"

#include <algorithm>
#include <vector>

namespace tessera {

// A task is one group of heads for a run of tokens, so that even one sequence keeps many threads busy. Later
// runs cost more, and go first.
Rows attend_batch(const Step& step, Rows queries, const KeysValues& keys_values,
                  const AttentionTask& options) {
  constexpr std::size_t kRun = 2 * kAttentionGrain;
  const Batch& batch = step.pass.batch();
  const auto matters = [&](std::size_t row) { return !step.is_last || batch.is_output(row); };
  const std::size_t width = queries.width / keys_values.heads;
  const std::size_t group = width / keys_values.all_keys.width;
  const std::size_t out_width = group * keys_values.all_values.width;
  const Rows attended = out_width == width ? queries : step.allocate(keys_values.heads * out_width);

  std::vector<AttentionTask> tasks;
  for (const auto& [path, own] : batch.branches()) {
    for (std::size_t head = 0; head < keys_values.heads; ++head) {
      AttentionTask task = options;
      task.queries = queries.head(head, width);
      task.keys = keys_values.keys(head);
      task.values = keys_values.values(head);
      if (task.sinks != nullptr) task.sinks += head * group;
      const std::size_t start = path.size() - own;
      for (std::size_t end = path.size(); end > start;) {
        if (!matters(path[end - 1])) {
          --end;
          continue;
        }
        std::size_t first = end - std::min(kRun, end - start);
        while (!matters(path[first])) ++first;
        task.rows = std::span(path).first(end);
        task.out = attended.range(path[first], end - first).head(head, out_width);
        tasks.push_back(task);
        end = first;
      }
    }
  }
  step.workspace.for_each(tasks.size(),
                          [&](std::size_t i, Scratch& scratch) { attend(tasks[i], scratch.kernel); });
  return attended;
}

}  // namespace tessera
