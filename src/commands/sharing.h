// `encode`, `count`, `score` and `eval` as one run, as a shard of one, or on the ranks of a communicator:
//
//   options ─ plan ─┬─ shard 0 ─ part ─┬─ join ─ what one run gives
//                   └─ shard 1 ─ part ─┘
//
// `merge` brings the parts to the join from files, and `tessera-mpi` from its ranks.
#pragma once

#include <cstdint>
#include <optional>

#include "base/shard.h"
#include "commands/context.h"

namespace tessera {

struct CountOptions;
struct EncodeOptions;
struct EvalOptions;
struct ScoreOptions;

struct SharingOptions {
  std::optional<Shard> shard;
  std::optional<Shard> vocab_shard;
  std::optional<std::uint64_t> vocab_ranks;
  bool resume = false;
};

void run_shared(const EncodeOptions& options, const SharingOptions& sharing, const CommandContext& context);
void run_shared(const CountOptions& options, const SharingOptions& sharing, const CommandContext& context);
void run_shared(const ScoreOptions& options, const SharingOptions& sharing, const CommandContext& context);
void run_shared(const EvalOptions& options, const SharingOptions& sharing, const CommandContext& context);

}  // namespace tessera
