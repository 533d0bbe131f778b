#include "commands/job.h"

#include "commands/output_names.h"
#include "shards/communicator.h"

namespace tessera {
namespace {

using Role = Placement::Role;

void write_part(const Job& job, const shards::ByteSink& sink) {
  shards::PartWriter writer(sink, job.label, job.head);
  job.work([&](std::string_view record) { writer.add(record); });
  writer.finish();
}

std::unique_ptr<Reducer> open_reducer(const Job& job, Outputs& outputs) {
  std::unique_ptr<Reducer> reducer = job.make_reducer(outputs);
  refuse_misnamed(job.report);
  return reducer;
}

void run_as_shard(const Job& job, bool resume, Outputs& outputs, Log& log) {
  const std::string path = job.label.cell.path_from(job.report.output);
  if (path.empty()) fail_usage("a shard writes a part for merge; name it with -o, as in -o part-{{shard}}");
  if (resume && shards::has_finished_part(path, job.label, log)) return;

  outputs.make_part();
  OutputFile& file = outputs.open(path);
  if (file.is_terminal()) fail_usage("a part is binary, and would garble the terminal; name a file with -o");
  const auto leave_to_merge = [&](std::string_view option, const std::string& output) {
    if (!output.empty()) log.warn("{}: a shard writes only its part; give merge {} too", output, option);
  };
  leave_to_merge("--per-token", job.report.per_token);
  leave_to_merge("--per-document", job.report.per_document);
  leave_to_merge("--debug-file", job.report.debug_file);
  write_part(job, [&](std::string_view bytes) { file.write(bytes); });
  outputs.commit();
}

Summary run_as_rank(const Job& job, Outputs& outputs, shards::Communicator& ranks) {
  require_one_run(job.label, ranks);
  const std::unique_ptr<Reducer> reducer = ranks.leads() ? open_reducer(job, outputs) : nullptr;
  std::string part;
  write_part(job, [&](std::string_view bytes) { part += bytes; });
  Summary summary;
  ranks.reduce(std::move(part), [&](const shards::Communicator::Fetch& fetch) {
    summary = reduce_parts(*reducer, job.label.cell, [&](std::uint64_t rank) {
      const auto bytes = std::make_shared<std::string>(fetch(rank));
      return LoadedPart{fmt::format("rank {}", rank), *bytes, bytes};
    });
    outputs.commit();
  });
  return summary;
}

// The parts of a row have their records for the same tokens, so they are read side by side.
void reduce_row(Reducer& reducer, const std::vector<LoadedPart>& row) {
  std::vector<shards::PartReader> readers;
  for (const LoadedPart& part : row) with_place(part.name, [&] { readers.emplace_back(part.bytes); });
  std::vector<std::string_view> records;
  do {
    records.clear();
    for (std::size_t column = 0; column < row.size(); ++column) {
      with_place(row[column].name, [&] {
        if (const auto record = readers[column].next()) records.push_back(*record);
        shards::require_sound(records.empty() || records.size() == column + 1);
      });
    }
    if (!records.empty()) with_place(row.front().name, [&] { reducer.add(records); });
  } while (!records.empty());
}

}  // namespace

Placement::Placement(const ShardOptions& options, const CommandContext& context)
    : role(options.shard || options.vocab_shard ? Role::shard
           : context.communicator != nullptr    ? Role::rank
                                                : Role::alone),
      cell{options.shard.value_or(Shard{}), options.vocab_shard.value_or(Shard{})},
      resume(options.resume),
      options_hash(context.options_hash) {
  const std::uint64_t ranks = context.communicator != nullptr ? context.communicator->size() : 1;
  const std::uint64_t columns = options.vocab_ranks.value_or(1);
  if (options.vocab_ranks && role != Role::rank) {
    fail_usage("--vocab-ranks is for the ranks of tessera-mpi; for a shard, use --vocab-shard I/N");
  }
  if (role == Role::shard && ranks > 1) {
    fail_usage("tessera-mpi gives each rank its shard; leave out --shard and --vocab-shard");
  }
  if (ranks % columns != 0) {
    fail_usage("--vocab-ranks {} does not divide the {} ranks; change one of them", columns, ranks);
  }
  if (role == Role::rank)
    cell = shards::Cell::numbered(context.communicator->rank(), ranks / columns, columns);
}

shards::PartLabel Placement::label(std::string command,
                                   const std::function<shards::Fingerprint()>& fingerprint) const {
  if (role == Role::alone && !resume) return {std::move(command), {}, cell};
  shards::Fingerprint print = fingerprint();
  print.add_options(options_hash);
  // Ranks start together, so their inputs have no time to change.
  if (role != Role::rank || resume) print.read_whole_files();
  return {std::move(command), print, cell};
}

Summary run_job(const Job& job, const Placement& placement, const CommandContext& context) {
  Outputs outputs(job.inputs, context.memory);
  if (placement.role == Role::shard) {
    run_as_shard(job, placement.resume, outputs, context.log);
    return {};
  }
  if (placement.resume) {
    fail_usage("--resume passes over parts, which {} writes only as a shard; add --shard I/N, then merge",
               job.label.command);
  }
  if (placement.role == Role::rank) return run_as_rank(job, outputs, *context.communicator);

  const std::unique_ptr<Reducer> reducer = open_reducer(job, outputs);
  job.work([&](std::string_view record) { reducer->add({&record, 1}); });
  Summary summary = reducer->finish();
  outputs.commit();
  return summary;
}

void require_one_run(const shards::PartLabel& label, shards::Communicator& ranks) {
  const auto leaders = shards::unpack<shards::PartLabel>(ranks.broadcast(shards::pack(label)));
  shards::require_same_run({fmt::format("rank {}", ranks.rank()), label}, {"rank 0", leaders});
}

Summary reduce_parts(Reducer& reducer, const shards::Cell& any,
                     const std::function<LoadedPart(std::uint64_t)>& load) {
  for (std::uint64_t number = 0; number < any.rows.count * any.vocabulary.count;) {
    std::vector<LoadedPart> row;
    while (row.size() < any.vocabulary.count) row.push_back(load(number++));
    reduce_row(reducer, row);
  }
  return reducer.finish();
}

}  // namespace tessera
