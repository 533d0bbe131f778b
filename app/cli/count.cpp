#include "commands/count.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command count_command() {
  Command command("count", "Count tokens, documents and bytes, like wc");
  auto& options = command.keep<CountOptions>();
  add_input_options(command, options.input);

  command.group("Output");
  command.option("-o,--output", "PATH", options.report.output, "Write here (default: standard output)");
  command.flag("--json", options.report.json, "Print one JSON object");
  command.option("--per-document", "FILE", options.report.per_document,
                 "Write each document's counts, as JSONL");
  add_keep_option(command, options.input);

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);
  const ShardOptions& sharding = add_shard_options(command);
  command.examples = {
      "tessera count book.txt",
      "tessera count data/ --field content --json",
  };
  command.run = [&](const CommandContext& context) { run_count(options, sharding, context); };
  return command;
}

}  // namespace tessera::app
