#include "commands/stats.h"

#include <algorithm>

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command stats_command() {
  Command command("stats", "Show how well each of several tokenizers suits a corpus");
  auto& options = command.keep<StatsOptions>();
  add_input_options(command, options.input);

  command.group("Output");
  command.option("-o,--output", "PATH", options.output,
                 "Write here (default: standard output); .html is a page with histograms");
  command.flag("--json", options.json, "Print one JSON object");
  command.option("--over", "N", options.over, "Count the documents of more than N tokens");

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);
  Option& tokenizer = *std::ranges::find(command.options, "--tokenizer", &Option::long_name);
  tokenizer.assign = [&](const std::string& name) { options.names.push_back(name); };
  tokenizer.is_repeatable = true;
  tokenizer.help =
      "A tokenizer, named as for encode; may be repeated, and the others are compared with the first";

  command.examples = {"tessera stats -t gpt2 -t google-t5/t5-small corpus.jsonl",
                      "tessera stats -t old -t new data/ --over 2048 -o stats.html"};
  command.run = [&options](const CommandContext& context) { run_stats(options, context); };
  return command;
}

}  // namespace tessera::app
