#include "commands/pack.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command pack_command() {
  Command command("pack", "Shuffle, split and convert token files for training");
  auto& options = command.keep<PackOptions>();
  command.group("Input");
  command.option("FILE", "", options.input.paths, "Token files (default: standard input)");
  add_ids_format_option(command, options.input.format);
  command.choice<TokenDtype>("--ids-dtype", options.input.dtype,
                             {{"u16", TokenDtype::u16}, {"u32", TokenDtype::u32}},
                             "Width of the input's bare ids (default: as --dtype)");
  command.option("--batch-tokens", "N", options.input.batch_tokens, "Ids that are read at a time")
      .between(1, 1 << 24)
      .hidden();

  command.group("Files that do not record their documents");
  command.flag("--eos", options.bos_eos.eos, "A document ends with each EOS token (the default)");
  command.flag("--bos", options.bos_eos.bos, "A document begins with each BOS token");
  command.option("--eos-id", "N", options.bos_eos.eos_id, "A document ends with each token of this id");
  command.option("--bos-id", "N", options.bos_eos.bos_id, "A document begins with each token of this id");

  command.group("Packing");
  command.flag("--shuffle", options.shuffle, "Shuffle all documents of all files");
  command.option("--seed", "N", options.seed, "Seed of the shuffle and of the holdout (default: 0)");
  command.option("--holdout", "F", options.holdout, "Hold out about this share of the documents, from 0 to 1")
      .between(0, 1);
  command
      .option("--length", "N", options.output.row_length,
              "Lay documents end to end and cut rows of N tokens, leaving out the remainder")
      .between(1, INT32_MAX);
  command.option("--run-bytes", "N", options.memory.min_run_bytes, "Bytes that a shuffle sorts at a time")
      .between(1, 1e12)
      .hidden();
  command
      .option("--cache-bytes", "N", options.memory.cache_bytes, "Bytes of input that the page cache can hold")
      .hidden();

  add_token_output_options(command, options.output);
  command.option("--holdout-output", "PATH", options.holdout_output, "Write the held-out documents here");
  command.option("--per-document", "FILE", options.per_document,
                 "Write each document's output and position, as JSONL");

  add_tokenizer_options(command, options.tokenizer);
  command.examples = {
      "tessera pack corpus.bin --shuffle --holdout 0.01 --holdout-output val.bin -o train.bin",
      "tessera pack shards/*.parquet --shuffle --length 2048 -o rows.npy",
      "tessera pack train.bin -f megatron -o corpus_text_document",
  };
  command.run = [&options](const CommandContext& context) { run_pack(options, context); };
  return command;
}

}  // namespace tessera::app
