#include "shard_options.h"

#include "shards/grid.h"

namespace tessera::app {
namespace {

void add_shard_option(Command& command, std::string_view name, std::optional<Shard>& shard,
                      std::string_view help) {
  const auto parse = [name, &shard](const std::string& text) {
    shard = from_option(name, [&] { return shards::parse_shard(text); });
  };
  command.parsed(name, "I/N", parse, help);
}

}  // namespace

const ShardOptions& add_shard_options(Command& command, Axes axes) {
  auto& options = command.keep<ShardOptions>();
  command.runs_on_every_rank = true;
  command.group("More than one machine");
  add_shard_option(command, "--shard", options.shard,
                   "Do part I (from 0) of N, for merge; {shard} in -o becomes I in five digits");
  if (axes == Axes::rows_and_vocabulary) {
    add_shard_option(command, "--vocab-shard", options.vocab_shard, "Do part I of N of the vocabulary");
    command.option("--vocab-ranks", "K", options.vocab_ranks, "With tessera-mpi, split the vocabulary K ways")
        .between(1, shards::kMaxShards);
  }
  command.flag("--resume", options.resume, "Do nothing if this run's output is already whole");
  return options;
}

}  // namespace tessera::app
