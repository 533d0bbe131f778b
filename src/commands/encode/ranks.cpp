// `encode` under MPI. Each rank's part lies hidden beside the output until rank 0 has joined them all.
#include <unistd.h>

#include <filesystem>

#include "base/signals.h"
#include "commands/encode.h"
#include "commands/encode/token_join.h"
#include "corpus/conversations.h"
#include "shards/communicator.h"

namespace tessera {
namespace {

// A finished part, which is removed when the job ends, also by an error or a signal.
class TemporaryPart {
 public:
  explicit TemporaryPart(const std::string& part) : paths_{manifest_path(part)} {
    for (const ListedFile& file : read_manifest(paths_.front()).all_files()) paths_.push_back(file.path);
    for (const std::string& path : paths_) discard_on_signal(path);
  }
  TemporaryPart(const TemporaryPart&) = delete;
  TemporaryPart& operator=(const TemporaryPart&) = delete;
  ~TemporaryPart() {
    for (const std::string& path : paths_) unlink(path.c_str());
  }

 private:
  Paths paths_;
};

std::string hidden_part(const std::string& output, const shards::Fingerprint& print, std::uint64_t rank) {
  const std::filesystem::path path =
      names_a_file(output) ? output : fmt::format("tessera-{:016x}", print.options ^ print.inputs);
  return path.parent_path() / fmt::format(".{}.{:05}.part", path.filename().native(), rank);
}

Summary join_hidden_parts(TokenOutputOptions output, const ReportOptions& report,
                          const shards::PartLabel& whole, bool resume, const Paths& inputs,
                          const CommandContext& context) {
  std::vector<Manifest> parts;
  for (std::uint64_t rank = 0; rank < context.communicator->size(); ++rank) {
    const std::string path = manifest_path(hidden_part(output.path, whole.fingerprint, rank));
    if (!std::filesystem::exists(path)) {
      fail("{}: rank 0 cannot see the part of rank {}; give -o a folder that all ranks share", path, rank);
    }
    parts.push_back(read_manifest(path));
  }
  Outputs outputs(inputs);
  if (resume) output.part = whole;
  Summary summary = join_tokens(parts, output, report, outputs, context);
  outputs.commit();
  return summary;
}

// An output that cannot be written is refused before the work. A pipe's reader would take this for the end.
void try_output(const TokenOutputOptions& output, const std::string& per_document, const Paths& inputs) {
  Outputs discarded(inputs);
  if (names_a_file(per_document)) discarded.open(per_document);
  if (names_a_file(output.path)) const TokenWriter trial(discarded, output, {}, 1);
}

}  // namespace

Summary encode_on_ranks(EncodeOptions options, const shards::PartLabel& label, bool resume,
                        const CommandContext& context) {
  shards::Communicator& ranks = *context.communicator;
  require_one_run(label, ranks);
  const TokenOutputOptions output = options.output;
  const shards::PartLabel whole{label.command, label.fingerprint};
  const Paths inputs = ranks.leads() ? files_read_for(Corpus(options.input), options.tokenizer) : Paths();

  const bool done = ranks.leads() && resume && is_done(options, whole, context.log);
  const std::string per_document = std::exchange(options.per_document, {});
  if (ranks.leads() && !done) try_output(output, per_document, inputs);
  if (shards::unpack<bool>(ranks.broadcast(shards::pack(done)))) return {};

  const std::string part = hidden_part(output.path, label.fingerprint, ranks.rank());
  options.output.path = part;
  options.output.force = true;
  if (!output.mask_path.empty()) options.output.mask_path = part + ".mask";
  const ReportOptions report{.json = std::exchange(options.json, false), .per_document = per_document};
  if (!resume || !has_finished_manifest(part, label, context.log))
    encode_part(options, label, !per_document.empty(), context);

  // With --resume, a finished part outlives a job that fails.
  std::optional<TemporaryPart> temporary;
  if (!resume) temporary.emplace(part);
  Summary summary;
  ranks.reduce("", [&](const shards::Communicator::Fetch& fetch) {
    for (std::uint64_t rank = 0; rank < ranks.size(); ++rank) fetch(rank);
    summary = join_hidden_parts(output, report, whole, resume, inputs, context);
  });
  if (resume) temporary.emplace(part);
  return summary;
}

}  // namespace tessera
