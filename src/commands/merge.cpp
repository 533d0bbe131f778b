#include "commands/merge.h"

#include <filesystem>
#include <map>
#include <set>

#include "base/input_file.h"
#include "base/output_file.h"
#include "commands/sharing/job.h"
#include "commands/sharing/token_join.h"

namespace tessera {
namespace {

// A glob matches token files as well as their manifest, so only a path that comes twice doubles its part.
std::vector<std::string> find_parts(const std::vector<std::string>& given) {
  namespace fs = std::filesystem;
  std::vector<std::string> parts;
  std::set<fs::path> named;
  std::set<fs::path> found;
  const auto is_new = [](std::set<fs::path>& seen, const std::string& path) {
    return seen.insert(fs::absolute(path).lexically_normal()).second;
  };
  for (const std::string& path : given) {
    if (path.empty() || path == "-") fail_usage("parts cannot come from standard input; name their files");
    std::error_code absent;
    const bool is_file = fs::is_regular_file(path, absent);
    const bool is_part_file = is_file && shards::is_part_file(MappedFile(path).bytes());
    const std::string part = is_part_file ? path : shards::find_manifest(path).value_or(path);
    if (part == path && !is_file && InputFile(path).size() == std::nullopt) {
      fail("{}: not a file; name the parts themselves", path);
    }
    const bool repeats = !is_new(named, path);
    if (is_new(found, part) || repeats) parts.push_back(part);
  }
  return parts;
}

std::string unfit_option(const MergeOptions& options, std::string_view command) {
  const bool has_scores = command == "score" || command == "eval";
  if (!has_scores && !options.outputs.per_document.empty()) return "--per-document";
  if (!has_scores && !options.outputs.debug_file.empty()) return "--debug-file";
  if (command != "score" && !options.per_token.empty()) return "--per-token";
  return "";
}

void merge_tokens(const MergeOptions& options, const std::vector<shards::Manifest>& manifests,
                  const std::vector<std::string>& inputs, const CommandContext& context) {
  const std::string& output = options.outputs.output;
  if (options.outputs.json && !names_a_file(output)) {
    fail_usage("--json and the tokens cannot share standard output; name a file with -o");
  }
  sharing::check_extension(output, manifests.front());
  const shards::Manifest whole = sharing::join_tokens(manifests, output, options.force, inputs, context);
  if (!options.outputs.json) return;
  OutputFile("-", inputs)
      .write(fmt::format("{{\"tokens\":{},\"documents\":{},\"bytes\":{}}}\n", whole.tokens, whole.documents,
                         whole.bytes));
}

void merge_records(MergeOptions options, const std::vector<shards::NamedPart>& parts,
                   const CommandContext& context) {
  options.part_bytes = 0;
  for (const shards::NamedPart& part : parts) options.part_bytes += InputFile(part.name).size().value_or(0);
  const std::string& first = parts.front().name;
  const MappedFile file(first);
  const shards::PartReader reader = with_place(first, [&] { return shards::PartReader(file.bytes()); });
  const std::unique_ptr<sharing::Join> join = with_place(
      first, [&] { return sharing::make_join(reader.label().command, reader.head(), options, context); });
  sharing::join_parts(*join, reader.label().cell, [&](std::uint64_t number) {
    const auto mapped = std::make_shared<MappedFile>(parts[number].name);
    return sharing::LoadedPart{parts[number].name, mapped->bytes(), mapped};
  });
}

}  // namespace

void run_merge(const MergeOptions& options, const CommandContext& context) {
  std::vector<shards::NamedPart> parts;
  std::map<std::string, shards::Manifest> manifests;
  for (const std::string& path : find_parts(options.inputs)) {
    if (path.ends_with(shards::kManifestEnding)) {
      parts.push_back({path, (manifests[path] = shards::read_manifest(path)).label});
    } else {
      const MappedFile file(path);
      parts.push_back({path, with_place(path, [&] { return shards::PartReader(file.bytes()).label(); })});
    }
  }
  if (parts.empty()) fail_usage("there is nothing to merge; name the parts");
  shards::arrange(parts);
  const std::string& command = parts.front().label.command;
  if (const std::string option = unfit_option(options, command); !option.empty()) {
    fail_usage("{}: a part of {} has nothing for {}; leave it out", parts.front().name, command, option);
  }
  if (manifests.size() != parts.size()) return merge_records(options, parts, context);

  std::vector<shards::Manifest> in_order;
  std::vector<std::string> inputs = options.inputs;
  for (const shards::NamedPart& part : parts) {
    inputs.push_back(part.name);
    in_order.push_back(std::move(manifests[part.name]));
  }
  merge_tokens(options, in_order, inputs, context);
}

}  // namespace tessera
