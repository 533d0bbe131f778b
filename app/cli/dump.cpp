#include "commands/dump.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

void add_view_options(Command& command, std::string& output, std::optional<views::Format>& format) {
  using enum views::Format;
  command.group("Output");
  command.option("-o,--output", "PATH", output, "Write here (default: standard output)");
  command.choice<views::Format>("-f,--format", format,
                                {{"table", table}, {"tsv", tsv}, {"jsonl", jsonl}, {"html", html}},
                                "The view (default: by the extension of -o, else table)");
}

Command dump_command() {
  Command command("dump", "Show one readable row for each token");
  auto& options = command.keep<DumpOptions>();

  add_input_options(command, options.input);
  command.flag("--ids", options.ids, "The files hold token ids, not text");
  add_ids_format_option(command, options.ids_format);
  add_dtype_option(command, options.dtype);

  add_view_options(command, options.output, options.format);
  command.option("--at", "N", options.at, "With --ids, start at this position of the files, from 0");
  command.option("--limit", "N", options.limit, "Stop after N tokens");
  command.parsed(
      "--docs", "A-B", [&](const std::string& text) { options.docs = DocumentRange::parse(text); },
      "Only these documents, from 0, both included");

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);

  command.examples = {"tessera dump --text 'Hello, 世界'",
                      "tessera dump corpus.jsonl --docs 10-19 -o tokens.html",
                      "tessera dump --ids train.bin --at 4096000 --limit 100"};
  command.run = [&options](const CommandContext& context) { run_dump(options, context); };
  return command;
}

}  // namespace tessera::app
