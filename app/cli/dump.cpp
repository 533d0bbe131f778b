#include "commands/dump.h"

#include "commands.h"
#include "input_options.h"
#include "tokenizer_options.h"
#include "view_options.h"

namespace tessera::app {

Command dump_command() {
  Command command("dump", "Show one readable row for each token");
  auto& options = command.keep<DumpOptions>();

  add_input_options(command, options.input);
  command.flag("--ids", options.ids, "The files hold token ids, not text");
  add_dtype_option(command, options.dtype);

  add_view_options(command, options.output, options.format);
  command.option("--limit", "N", options.limit, "Stop after N tokens");
  command.parsed(
      "--docs", "A-B", [&options](const std::string& text) { options.docs = DocumentRange::parse(text); },
      "Only these documents, from 0, both included");

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);

  command.examples = {"tessera dump --text 'Hello, 世界'",
                      "tessera dump corpus.jsonl --docs 10-19 -o tokens.html",
                      "tessera dump --ids train.bin --limit 100"};
  command.run = [&options](const CommandContext& context) { run_dump(options, context); };
  return command;
}

}  // namespace tessera::app
