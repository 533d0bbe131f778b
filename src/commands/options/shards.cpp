#include "commands/options/groups.h"

#include "shards/grid.h"

namespace tessera {

const ShardOptions& add_shard_options(Command& command, Axes axes) {
  auto& options = command.keep<ShardOptions>();
  command.runs_on_every_rank = true;
  command.group("More than one machine");
  command.parsed(
      "--shard", "I/N", [&](const std::string& text) { options.shard = shards::parse_shard(text); },
      "Do part I of N, counted from 0, for merge to join; {shard} in -o becomes I in five digits");
  if (axes == Axes::rows_and_vocabulary) {
    command.parsed(
        "--vocab-shard", "J/K",
        [&](const std::string& text) { options.vocab_shard = shards::parse_shard(text); },
        "Do part J of K of the vocabulary");
    command.option("--vocab-ranks", "K", options.vocab_ranks, "With tessera-mpi, split the vocabulary K ways")
        .between(1, shards::kMaxShards);
  }
  command.flag("--resume", options.resume, "Do nothing if this run's output is already whole");
  return options;
}

}  // namespace tessera
