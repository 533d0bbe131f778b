// What the commands share: a rank's or a shard's place, and the way of records from a part to its join.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "commands/merge.h"
#include "commands/sharing.h"
#include "shards/part_file.h"

namespace tessera::sharing {

enum class Role : std::uint8_t { alone, shard, rank };

// Fails on options that do not fit the binary that is running.
Role role_of(const SharingOptions& sharing, const CommandContext& context);
shards::Cell cell_of(const SharingOptions& sharing, const CommandContext& context);

inline bool is_plain_run(const SharingOptions& sharing, const CommandContext& context) {
  return role_of(sharing, context) == Role::alone && !sharing.resume;
}

// Fails before the work, on a rank that sees other files or options than the leader.
void require_one_run(const shards::PartLabel& label, const CommandContext& context);

// The plan of a `count`, `score` or `eval`.
struct Job {
  std::string command;
  shards::Fingerprint fingerprint;
  std::string head;      // what the join needs beside the records
  MergeOptions request;  // the outputs that were asked for, and the files that are read
  std::function<void(const shards::Cell&, const shards::ByteSink& add_record)> work;
};

void run_job(const Job& job, const SharingOptions& sharing, const CommandContext& context);

// The last step of a job. Making one opens the outputs.
class Join {
 public:
  virtual ~Join() = default;

  // The next record of each part in a row of the grid. Rows come in order.
  virtual void add(std::span<const std::string_view> records) = 0;

  // Without this call the outputs are discarded.
  virtual void finish() = 0;
};

std::unique_ptr<Join> make_count_join(const MergeOptions& request, const CommandContext& context);
std::unique_ptr<Join> make_score_join(std::string_view head, const MergeOptions& request,
                                      const CommandContext& context);
std::unique_ptr<Join> make_eval_join(std::string_view head, const MergeOptions& request,
                                     const CommandContext& context);
std::unique_ptr<Join> make_join(std::string_view command, std::string_view head, const MergeOptions& request,
                                const CommandContext& context);

struct LoadedPart {
  std::string name;
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Loads the parts of the grid that `any` lies in, a row at a time, and takes `join` through them to its end.
void join_parts(Join& join, const shards::Cell& any, const std::function<LoadedPart(std::uint64_t)>& load);

}  // namespace tessera::sharing
