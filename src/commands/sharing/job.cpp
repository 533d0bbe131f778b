#include "commands/sharing/job.h"

#include "base/global_log.h"
#include "base/output_file.h"
#include "shards/communicator.h"

namespace tessera::sharing {
namespace {

void write_part(const Job& job, const shards::PartLabel& label, const shards::ByteSink& sink) {
  shards::PartWriter writer(sink, label, job.head);
  job.work(label.cell, [&](std::string_view record) { writer.add(record); });
  writer.finish();
}

void warn_of_outputs_left_to_merge(const MergeOptions& request) {
  const auto warn = [](std::string_view option, const std::string& path) {
    if (!path.empty()) log::warn("{}: a shard writes only its part; give merge {} too", path, option);
  };
  warn("--per-token", request.per_token);
  warn("--per-document", request.outputs.per_document);
  warn("--debug-file", request.outputs.debug_file);
}

void run_as_shard(const Job& job, const shards::PartLabel& label, bool resume) {
  const std::string path = label.cell.path_from(job.request.outputs.output);
  if (path.empty()) fail_usage("a shard writes a part for merge; name it with -o, as in -o part-{{shard}}");
  if (resume && shards::has_finished_part(path, label)) return log::info("{}: already done", path);

  OutputFile file(path, job.request.inputs);
  if (file.is_terminal()) fail_usage("a part is binary, and would garble the terminal; name a file with -o");
  warn_of_outputs_left_to_merge(job.request);
  write_part(job, label, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

void run_as_rank(const Job& job, const shards::PartLabel& label, const CommandContext& context) {
  require_one_run(label, context);
  const auto join =
      context.communicator->leads() ? make_join(job.command, job.head, job.request, context) : nullptr;
  std::string part;
  write_part(job, label, [&](std::string_view bytes) { part += bytes; });
  context.communicator->reduce(std::move(part), [&](const shards::Communicator::Fetch& fetch) {
    join_parts(*join, label.cell, [&](std::uint64_t rank) {
      const auto bytes = std::make_shared<std::string>(fetch(rank));
      return LoadedPart{fmt::format("rank {}", rank), *bytes, bytes};
    });
  });
}

// The parts of a row have their records for the same tokens, so they are read side by side.
void join_row(Join& join, const std::vector<LoadedPart>& row) {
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
    if (!records.empty()) with_place(row.front().name, [&] { join.add(records); });
  } while (!records.empty());
}

}  // namespace

Role role_of(const SharingOptions& sharing, const CommandContext& context) {
  const bool is_shard = sharing.shard || sharing.vocab_shard;
  if (sharing.vocab_ranks && (context.communicator == nullptr || is_shard)) {
    fail_usage("--vocab-ranks is for the ranks of tessera-mpi; for a shard, use --vocab-shard I/N");
  }
  if (is_shard && context.communicator != nullptr && context.communicator->size() > 1) {
    fail_usage("tessera-mpi gives each rank its shard; leave out --shard and --vocab-shard");
  }
  return is_shard ? Role::shard : context.communicator != nullptr ? Role::rank : Role::alone;
}

shards::Cell cell_of(const SharingOptions& sharing, const CommandContext& context) {
  if (role_of(sharing, context) != Role::rank) {
    return {sharing.shard.value_or(Shard{}), sharing.vocab_shard.value_or(Shard{})};
  }
  const std::uint64_t ranks = context.communicator->size();
  const std::uint64_t columns = sharing.vocab_ranks.value_or(1);
  if (ranks % columns != 0) {
    fail_usage("--vocab-ranks {} does not divide the {} ranks; change one of them", columns, ranks);
  }
  return shards::Cell::numbered(context.communicator->rank(), ranks / columns, columns);
}

void require_one_run(const shards::PartLabel& label, const CommandContext& context) {
  const auto leaders =
      shards::unpack<shards::PartLabel>(context.communicator->broadcast(shards::pack(label)));
  shards::require_same_run({fmt::format("rank {}", context.communicator->rank()), label},
                           {"rank 0", leaders});
}

void run_job(const Job& job, const SharingOptions& sharing, const CommandContext& context) {
  const shards::PartLabel label{job.command, job.fingerprint, cell_of(sharing, context)};
  if (role_of(sharing, context) == Role::shard) return run_as_shard(job, label, sharing.resume);
  if (sharing.resume) {
    fail_usage("--resume passes over parts, which {} writes only as a shard; add --shard I/N, then merge",
               job.command);
  }
  run_as_rank(job, label, context);
}

std::unique_ptr<Join> make_join(std::string_view command, std::string_view head, const MergeOptions& request,
                                const CommandContext& context) {
  if (command == "score") return make_score_join(head, request, context);
  if (command == "eval") return make_eval_join(head, request, context);
  shards::require_sound(command == "count");
  return make_count_join(request, context);
}

void join_parts(Join& join, const shards::Cell& any, const std::function<LoadedPart(std::uint64_t)>& load) {
  for (std::uint64_t number = 0; number < any.rows.count * any.vocabulary.count;) {
    std::vector<LoadedPart> row;
    while (row.size() < any.vocabulary.count) row.push_back(load(number++));
    join_row(join, row);
  }
  join.finish();
}

}  // namespace tessera::sharing
