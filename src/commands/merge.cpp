#include "commands/merge.h"

#include <filesystem>
#include <map>
#include <set>

#include "base/input_file.h"
#include "base/output_path.h"
#include "commands/commands.h"
#include "commands/count.h"
#include "commands/encode/token_join.h"
#include "commands/eval/report.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/score/report.h"
#include "eval/evaluator.h"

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
    const bool is_file = is_plain_file(path);
    const bool is_part_file = is_file && shards::is_part_file(MappedFile(path).bytes());
    const std::string part = is_part_file ? path : find_manifest(path).value_or(path);
    if (part == path && !is_file && InputFile(path).size() == std::nullopt) {
      fail("{}: not a file; name the parts themselves", path);
    }
    const bool repeats = !is_new(named, path);
    if (is_new(found, part) || repeats) parts.push_back(part);
  }
  // It may match their masks too.
  std::set<fs::path> masks;
  for (const std::string& part : parts) {
    if (!part.ends_with(kManifestEnding)) continue;
    for (const Manifest::File& file : read_manifest(part).files) {
      if (file.mask) is_new(masks, file.mask->path);
    }
  }
  std::erase_if(
      parts, [&](const std::string& part) { return masks.contains(fs::absolute(part).lexically_normal()); });
  return parts;
}

std::string unfit_option(const MergeOptions& options, std::string_view command) {
  const bool has_scores = command == "score" || command == "eval";
  if (!has_scores && !options.report.debug_file.empty()) return "--debug-file";
  if (command != "score" && !options.report.per_token.empty()) return "--per-token";
  if (command != "encode" && !options.mask_path.empty()) return "--mask-output";
  return "";
}

void require_rows(bool has_rows, const MergeOptions& options) {
  if (!has_rows && !options.report.per_document.empty())
    fail_usage("the part holds no rows for --per-document; give the shards that option too");
}

Summary merge_tokens(const MergeOptions& options, const std::vector<Manifest>& parts, Outputs& outputs,
                     const CommandContext& context) {
  const std::string& output = options.report.output;
  if (options.report.json && !names_a_file(output)) {
    fail_usage("--json and the tokens cannot share standard output; name a file with -o");
  }
  refuse_sharing_with_tokens(output, options.report.per_document, "per_document");
  check_extension(output, parts.front());
  refuse_misnamed(options.report.per_document, "jsonl", "name it .jsonl");
  for (const Manifest& part : parts)
    with_place(part.files.front().path, [&] { require_rows(part.rows.has_value(), options); });
  refuse_misnamed(output, parts.front().format);
  return join_tokens(
      parts,
      {.path = output, .force = options.force, .mask_path = options.mask_path, .train_on = options.train_on},
      options.report, outputs, context);
}

// --per-token pads each sequence to the longest that the head names, before any record has borne that out.
bool is_possible(const Shape& targets, std::uint64_t part_bytes) {
  std::uint64_t count = 0;
  return targets.size() < 2 ||
         (targets.size() == 2 && !__builtin_mul_overflow(targets[0], targets[1], &count) &&
          count <= part_bytes);
}

// The shards' head, with what the options of `merge` change.
template <class Head>
Head head_from(std::string_view bytes, const MergeOptions& options, Outputs& outputs) {
  auto head = shards::unpack<Head>(bytes);
  if (!head.has_details && !options.report.debug_file.empty()) {
    fail_usage("the part holds no ranks for a debug file; give the shards --debug-file too");
  }
  if (!options.tokenizer.empty()) head.tokenizer.name = options.tokenizer;
  outputs.protect(head.tokenizer.files());
  return head;
}

Vocabulary vocabulary_of(const EvalHead& head, Log& log) {
  if (!head.tokenizer.name.empty()) return load_tokenizer(head.tokenizer, log)->vocabulary().copy();
  shards::require_sound(head.vocabulary <= eval::kMaxNamelessTokens);
  return eval::nameless_vocabulary(head.vocabulary);
}

std::unique_ptr<Reducer> reducer_for(const shards::PartReader& part, std::uint64_t bytes_of_all_parts,
                                     const MergeOptions& options, Outputs& outputs,
                                     const CommandContext& context) {
  if (part.label().command == "score") {
    auto head = head_from<ScoreHead>(part.head(), options, outputs);
    for (const Shape& targets : head.layout) shards::require_sound(is_possible(targets, bytes_of_all_parts));
    return make_score_reducer(std::move(head), options.report, outputs, context);
  }
  if (part.label().command == "eval") {
    const auto head = head_from<EvalHead>(part.head(), options, outputs);
    // Only a debug file shows text, so without one the tokenizer need not be on this machine.
    Vocabulary vocabulary =
        options.report.debug_file.empty() ? Vocabulary() : vocabulary_of(head, context.log);
    return make_eval_reducer(head, std::move(vocabulary), options.report, outputs, context);
  }
  shards::require_sound(part.label().command == "count");
  require_rows(part.head() == kCountHasRows, options);
  return make_count_reducer(options.report, outputs, context);
}

Summary merge_records(const MergeOptions& options, const std::vector<shards::NamedPart>& parts,
                      Outputs& outputs, const CommandContext& context) {
  // What `eval` may write depends on its head, so its reducer checks the names.
  if (parts.front().label.command != "eval") refuse_misnamed(options.report);
  std::uint64_t bytes = 0;
  for (const shards::NamedPart& part : parts) bytes += InputFile(part.name).size().value_or(0);
  const MappedFile first(parts.front().name);
  const std::unique_ptr<Reducer> reducer = with_place(first.name(), [&] {
    return reducer_for(shards::PartReader(first.bytes()), bytes, options, outputs, context);
  });
  return reduce_parts(*reducer, parts.front().label.cell, [&](std::uint64_t number) {
    const auto mapped = std::make_shared<MappedFile>(parts[number].name);
    return LoadedPart{parts[number].name, mapped->bytes(), mapped};
  });
}

}  // namespace

Summary run_merge(const MergeOptions& options, const CommandContext& context) {
  std::vector<shards::NamedPart> parts;
  std::map<std::string, Manifest> manifests;
  const Paths paths = find_parts(options.inputs);
  for (const std::string& path : paths) {
    if (path.ends_with(kManifestEnding)) {
      const std::optional<shards::PartLabel>& label = (manifests[path] = read_manifest(path)).label;
      if (!label)
        fail("{}: its files are whole, and no shard's part; join such files with tessera pack", path);
      parts.push_back({path, *label});
    } else {
      const MappedFile file(path);
      parts.push_back({path, with_place(path, [&] { return shards::PartReader(file.bytes()).label(); })});
    }
  }
  if (parts.empty()) fail_usage("there is nothing to merge; name the parts");
  shards::arrange(parts, options.ignore_times);
  const std::string& command = parts.front().label.command;
  if (const std::string option = unfit_option(options, command); !option.empty()) {
    fail_usage("{}: a part of {} has nothing for {}; leave it out", parts.front().name, command, option);
  }

  Outputs outputs(join_paths({options.inputs, paths}), context.memory);
  Summary summary;
  if (manifests.size() == parts.size()) {
    std::vector<Manifest> in_order;
    in_order.reserve(parts.size());
    for (const shards::NamedPart& part : parts) in_order.push_back(std::move(manifests[part.name]));
    summary = merge_tokens(options, in_order, outputs, context);
  } else {
    summary = merge_records(options, parts, outputs, context);
  }
  outputs.commit();
  return summary;
}

Command merge_command() {
  Command command("merge", "Join the results of --shard runs");
  auto& options = command.keep<MergeOptions>();
  command.group("Input");
  command.option("PART", "", options.inputs,
                 "Every part of one run, in any order: token files, their manifests, or partial results");
  command.flag("--ignore-times", options.ignore_times,
               "Take large inputs with other modification times for copies");

  command.group("Output");
  command.option("-o,--output", "PATH", options.report.output, "Write here (default: standard output)");
  command.flag("--json", options.report.json, "Print the summary as one JSON object");
  add_mask_option(command, options.mask_path);
  add_drop_labels_option(command, options.train_on);
  command.flag("--force", options.force, "Remove the numbered token files of an earlier merge");
  command.option("--per-document", "FILE", options.report.per_document,
                 "Write a row for each document, as JSONL; shards of encode and count need this option too");

  command.group("Parts of score and eval");
  command.option("--per-token", "FILE", options.report.per_token, "Write each token's loss, as score does");
  command.option("--debug-file", "PATH", options.report.debug_file,
                 "Write a row for each token; the shards need this option too");
  command.option("-t,--tokenizer", "X", options.tokenizer,
                 "The debug file's tokenizer (default: the shards')");

  command.examples = {
      "tessera merge parts/train-*.bin -o train.bin",
      "tessera merge scores-*.part --json",
  };
  command.run = [&options](const CommandContext& context) { return run_merge(options, context); };
  return command;
}

}  // namespace tessera
