// The one path of `count`, `score` and `eval`, whether they run alone, as a shard, or on MPI ranks:
//
//   work on cell 0 ─ records ─┬─ reducer ─ outputs
//   work on cell 1 ─ records ─┘
//
// A plain run is cell 0 of 1, and hands its records straight to the reducer. A shard stores them in a part
// file for `merge`, and a rank sends them to rank 0.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/outputs.h"
#include "commands/context.h"
#include "commands/report_options.h"
#include "shards/part_file.h"

namespace tessera {

struct ShardOptions {
  std::optional<Shard> shard;
  std::optional<Shard> vocab_shard;
  std::optional<std::uint64_t> vocab_ranks;
  bool resume = false;
};

// This process's place in its run.
struct Placement {
  enum class Role : std::uint8_t { alone, shard, rank };

  // Fails on options that do not fit the binary that is running.
  Placement(const ShardOptions& options, const CommandContext& context);

  // A plain run needs no fingerprint, so it may read pipes. Call this before opening any input.
  shards::PartLabel label(std::string command, const std::function<shards::Fingerprint()>& fingerprint) const;

  Role role;
  shards::Cell cell;
  bool resume;
  std::uint64_t options_hash;
};

// Turns records into a command's outputs. Making one opens them.
class Reducer {
 public:
  virtual ~Reducer() = default;

  // The next record of each vocabulary shard. Records come in the order of the input.
  virtual void add(std::span<const std::string_view> records) = 0;
  virtual Summary finish() = 0;
};

using MakeReducer = std::function<std::unique_ptr<Reducer>(Outputs&)>;

struct Job {
  shards::PartLabel label;
  Paths inputs;  // of all shards
  ReportOptions report;
  std::string head;  // what `merge` needs to make the reducer
  std::function<void(const shards::ByteSink& add_record)> work;
  MakeReducer make_reducer;
};

Summary run_job(const Job& job, const Placement& placement, const CommandContext& context);

// Fails before the work, on a rank that sees other files or options than rank 0.
void require_one_run(const shards::PartLabel& label, shards::Communicator& ranks);

struct LoadedPart {
  std::string name;
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Loads the parts of the grid that `any` lies in, a row at a time, and takes `reducer` through them to its
// end.
Summary reduce_parts(Reducer& reducer, const shards::Cell& any,
                     const std::function<LoadedPart(std::uint64_t)>& load);

}  // namespace tessera
