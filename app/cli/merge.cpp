#include "commands/merge.h"

#include "commands.h"

namespace tessera::app {

Command merge_command() {
  Command command("merge", "Join the results of --shard runs");
  auto& options = command.keep<MergeOptions>();
  command.group("Input");
  command.option("PART", "", options.inputs,
                 "Every part of one run, in any order: token files, their manifests, or partial results");

  command.group("Output");
  command.option("-o,--output", "PATH", options.report.output, "Write here (default: standard output)");
  command.flag("--json", options.report.json, "Print the summary as one JSON object");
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
  command.run = [&options](const CommandContext& context) { run_merge(options, context); };
  return command;
}

}  // namespace tessera::app
