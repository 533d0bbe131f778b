#include "commands/compare.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command compare_command() {
  Command command("compare", "Show predictions beside targets, decoded, with metrics");
  auto& options = command.keep<CompareOptions>();

  command.group("Input");
  command.option("--predictions", "FILE", options.predictions, "Token file with a sequence for each example")
      .required();
  command.option("--targets", "FILE", options.targets, "What the predictions should have been").required();
  command.option("--sources", "FILE", options.sources, "What the model was given");
  command
      .option("--pad-id", "N", options.input.pad_id, "Drop this id, like -100, from the end of each sequence")
      .between(INT32_MIN, INT32_MAX);
  command.flag("--skip-special", options.skip_special,
               "Drop special tokens and -100 from every sequence first");
  add_ids_format_option(command, options.input.format);
  add_dtype_option(command, options.input.dtype);

  add_view_options(command, options.output, options.format);
  command.flag("--mismatches", options.mismatches, "Keep only the wrong rows");
  command.flag("--json", options.json, "Print the summary as JSON; the rows go only to -o");

  add_tokenizer_options(command, options.tokenizer);

  command.examples = {
      "tessera compare --predictions out.npy --targets labels.npy --pad-id 50256 --json",
      "tessera compare --predictions out.ids --targets gold.ids --labels labels.txt -o diff.html"};
  command.run = [&options](const CommandContext& context) { run_compare(options, context); };
  return command;
}

}  // namespace tessera::app
