// A part of `count` has a record for each file, or stretch of a file, that its shard read.
#include "base/output_file.h"
#include "commands/count.h"
#include "commands/sharing/fingerprints.h"
#include "commands/sharing/job.h"

namespace tessera {

template <>
struct shards::Members<Counts::File> {
  static void list(auto& each, auto& file) {
    each(file.path, file.totals.tokens, file.totals.documents, file.totals.bytes, file.continues);
  }
};

namespace sharing {
namespace {

class CountJoin final : public Join {
 public:
  CountJoin(const MergeOptions& request, const CommandContext& context)
      : json_(request.outputs.json),
        output_(request.outputs.output, request.inputs),
        // mpirun hands its ranks a terminal, wherever the output goes.
        with_heading_(output_.is_terminal() && context.communicator == nullptr) {}

  void add(std::span<const std::string_view> records) override {
    const auto file = shards::unpack<Counts::File>(records.front());
    if (!file.continues) counts_.files.push_back({file.path});
    shards::require_sound(!counts_.files.empty());
    counts_.files.back().totals.add(file.totals);
    counts_.totals.add(file.totals);
  }

  void finish() override {
    output_.write(json_ ? counts_as_json(counts_) : counts_as_table(counts_, with_heading_));
    output_.commit();
  }

 private:
  bool json_;
  OutputFile output_;
  bool with_heading_;
  Counts counts_;
};

}  // namespace

std::unique_ptr<Join> make_count_join(const MergeOptions& request, const CommandContext& context) {
  return std::make_unique<CountJoin>(request, context);
}

}  // namespace sharing

void run_shared(const CountOptions& options, const SharingOptions& sharing, const CommandContext& context) {
  if (sharing::is_plain_run(sharing, context)) return static_cast<void>(count(options, context));

  const sharing::Identity run = sharing::identify(options, context.pool);
  sharing::Job job{
      .command = "count",
      .fingerprint = run.fingerprint,
      .request = {.inputs = run.inputs, .outputs = {.json = options.json, .output = options.output}}};
  job.work = [&](const shards::Cell& cell, const shards::ByteSink& add_record) {
    InputOptions input = options.input;
    input.shard = cell.rows;
    const Counts counts = count_files(Corpus(input, &context.pool), options, context);
    for (const Counts::File& file : counts.files) add_record(shards::pack(file));
  };
  sharing::run_job(job, sharing, context);
}

}  // namespace tessera
