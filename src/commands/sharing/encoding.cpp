// A part of `encode` is ordinary token files, which a trainer can read as they are, and their manifest.
#include <unistd.h>

#include <filesystem>

#include "base/global_log.h"
#include "base/output_file.h"
#include "commands/encode.h"
#include "commands/sharing/fingerprints.h"
#include "commands/sharing/job.h"
#include "commands/sharing/token_join.h"
#include "shards/communicator.h"

namespace tessera {
namespace sharing {
namespace {

std::string manifest_path(const std::string& output) { return output + std::string(shards::kManifestEnding); }

bool is_already_done(const std::string& output, const shards::PartLabel& label) {
  const bool done = shards::has_finished_manifest(manifest_path(output), label);
  if (done) log::info("{}: already done", output);
  return done;
}

// Opened before the work, and written last.
class ManifestFile {
 public:
  ManifestFile(const std::string& output, InputPaths inputs) : file_(manifest_path(output), inputs) {}

  void commit(shards::Manifest manifest, const shards::PartLabel& label) {
    manifest.label = label;
    file_.write(shards::format_manifest(manifest));
    file_.commit();
  }

 private:
  OutputFile file_;
};

// Files that are removed when the job ends, also by an error or a signal.
class Temporaries {
 public:
  Temporaries() = default;
  Temporaries(const Temporaries&) = delete;
  Temporaries& operator=(const Temporaries&) = delete;
  ~Temporaries() {
    for (const std::string& path : paths_) unlink(path.c_str());
  }

  void add_part(const std::string& part, const auto& files) {
    discard_on_signal(paths_.emplace_back(manifest_path(part)));
    for (const auto& file : files) discard_on_signal(paths_.emplace_back(file.path));
  }

 private:
  std::vector<std::string> paths_;
};

void encode_part(EncodeOptions options, const shards::PartLabel& label, bool resume, InputPaths inputs,
                 const CommandContext& context, Temporaries* temporaries = nullptr) {
  options.input.shard = label.cell.rows;
  if (!names_a_file(options.output.path)) return static_cast<void>(encode(options, context));
  if (resume && is_already_done(options.output.path, label)) return;
  ManifestFile manifest(options.output.path, inputs);
  const EncodeResult result = encode(options, context);
  if (temporaries != nullptr) temporaries->add_part(options.output.path, result.written.files);
  manifest.commit(manifest_of(result.written, result.totals), label);
}

// A rank's part lies hidden beside the output until the leader has joined it.
std::string hidden_part(const std::string& output, const shards::Fingerprint& print, std::uint64_t rank) {
  const std::filesystem::path path =
      names_a_file(output) ? output : fmt::format("tessera-{:016x}", print.options ^ print.inputs);
  return path.parent_path() / fmt::format(".{}.{:05}.part", path.filename().native(), rank);
}

void join_hidden_parts(const TokenOutputOptions& output, const shards::PartLabel& whole, bool resume,
                       const std::vector<std::string>& inputs, const CommandContext& context) {
  std::vector<shards::Manifest> parts;
  for (std::uint64_t rank = 0; rank < context.communicator->size(); ++rank) {
    const std::string path = manifest_path(hidden_part(output.path, whole.fingerprint, rank));
    if (!std::filesystem::exists(path)) {
      fail("{}: rank 0 cannot see the part of rank {}; give -o a folder that all ranks share", path, rank);
    }
    parts.push_back(shards::read_manifest(path));
  }
  std::optional<ManifestFile> manifest;
  if (resume) manifest.emplace(output.path, inputs);
  shards::Manifest joined = join_tokens(parts, output.path, output.force, inputs, context);
  if (manifest) manifest->commit(std::move(joined), whole);
}

void encode_as_rank(EncodeOptions options, const shards::PartLabel& label, bool resume,
                    const std::vector<std::string>& inputs, const CommandContext& context) {
  shards::Communicator& communicator = *context.communicator;
  require_one_run(label, context);
  const TokenOutputOptions output = options.output;
  const shards::PartLabel whole{label.command, label.fingerprint};
  const bool done = communicator.leads() && resume && is_already_done(output.path, whole);
  // An output that cannot be written is refused before the work. A pipe's reader would take this for the end.
  if (communicator.leads() && !done && names_a_file(output.path))
    const TokenWriter trial(output, 0, inputs, 1);
  if (shards::unpack<bool>(communicator.broadcast(shards::pack(done)))) return;

  const std::string part = hidden_part(output.path, label.fingerprint, communicator.rank());
  options.output.path = part;
  options.output.force = true;
  // With --resume, a finished part outlives a job that fails.
  Temporaries temporaries;
  encode_part(options, label, resume, inputs, context, resume ? nullptr : &temporaries);
  communicator.reduce("", [&](const shards::Communicator::Fetch& fetch) {
    for (std::uint64_t rank = 0; rank < communicator.size(); ++rank) fetch(rank);
    join_hidden_parts(output, whole, resume, inputs, context);
  });
  if (resume) temporaries.add_part(part, shards::read_manifest(manifest_path(part)).files);
}

}  // namespace
}  // namespace sharing

void run_shared(const EncodeOptions& given, const SharingOptions& sharing, const CommandContext& context) {
  if (sharing::is_plain_run(sharing, context)) return static_cast<void>(encode(given, context));

  EncodeOptions options = given;
  TokenOutputOptions& output = options.output;
  if (sharing.resume && !names_a_file(output.path)) {
    fail_usage("--resume looks for the files of an earlier run; name them with -o");
  }
  output.format = output.format.value_or(format_of_path(output.path));
  output.force = output.force || sharing.resume;  // numbered files may be left from the run that was cut off

  const shards::Cell cell = sharing::cell_of(sharing, context);
  const auto [fingerprint, inputs] = sharing::identify(options, context.pool);
  const shards::PartLabel label{"encode", fingerprint, cell};
  if (sharing::role_of(sharing, context) == sharing::Role::rank) {
    return sharing::encode_as_rank(options, label, sharing.resume, inputs, context);
  }
  output.path = label.cell.path_from(output.path);
  sharing::encode_part(options, label, sharing.resume, inputs, context);
}

}  // namespace tessera
