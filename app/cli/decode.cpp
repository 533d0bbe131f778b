#include "commands/decode.h"

#include "commands.h"
#include "commands/decode_columns.h"
#include "option_groups.h"

namespace tessera::app {

Command decode_command() {
  Command command("decode", "Turn token ids into text");
  auto& options = command.keep<DecodeOptions>();
  auto& columns = command.keep<std::optional<std::string>>();
  command.group("Input");
  command.option("FILE", "", options.input.paths, "Token files (default: standard input)");
  add_token_format_option(command, options.input.format,
                          "Their format (default: by content, and bin by .bin)");
  add_dtype_option(command, options.input.dtype);
  command.option("--columns", "A,B", columns,
                 "Copy a TSV, CSV or JSONL file, decoding these columns (names, or numbers from 1)");
  command.option("--pad-id", "N", options.input.pad_id, "Leave out this id, and -100");
  command.option("--batch-tokens", "N", options.input.batch_tokens, "Ids that a thread takes at a time")
      .between(1, 1 << 24)
      .hidden();

  command.group("Output");
  command.option("-o,--output", "PATH", options.output, "Write here (default: standard output)");
  command.flag("--lines", options.lines, "End each document with a newline, the last one too")
      .answers("documents");
  command.flag("--jsonl", options.jsonl, "Write {\"text\":...} for each document").answers("documents");
  command.flag("--skip-special", options.skip_special, "Leave out special tokens");
  command.choice<UnknownIds>(
      "--unknown-ids", options.unknown_ids,
      {{"error", UnknownIds::error}, {"show", UnknownIds::show}, {"skip", UnknownIds::skip}},
      "What to do with -100 and other ids that the vocabulary lacks (default: error)");

  add_tokenizer_options(command, options.tokenizer);
  command.examples = {
      "echo 15496 995 | tessera decode",
      "tessera decode train.bin --skip-special -o train.txt",
      "tessera decode --columns predictions,targets debug.tsv",
  };
  command.run = [&options, &columns](const CommandContext& context) {
    columns ? decode_columns(*columns, options, context.log) : decode(options, context);
  };
  return command;
}

}  // namespace tessera::app
