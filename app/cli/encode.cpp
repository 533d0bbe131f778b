#include "commands/encode.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command encode_command() {
  Command command("encode", "Turn text into token ids");
  auto& options = command.keep<EncodeOptions>();
  add_input_options(command, options.input);

  command.group("Output");
  command.option("-o,--output", "PATH", options.output.path,
                 "Write here (default: standard output); for megatron, the prefix of PATH.bin and PATH.idx");
  add_token_format_option(
      command, options.output.format,
      "The token file's format (default: by the extension .bin, .npy or .jsonl, else ids)");
  add_dtype_option(command, options.output.dtype);
  command.flag("--offsets", options.output.offsets, "Add each token's byte range to jsonl");
  command
      .option("--file-tokens", "N", options.output.file_tokens,
              "Start a new file, STEM_000000.EXT and upward, every N tokens")
      .between(1, 1e18);
  command.flag("--force", options.output.force, "Remove the numbered files of an earlier run");

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);
  const ShardOptions& sharding = add_shard_options(command);
  command.examples = {
      "tessera encode --text \"Hello world\"",
      "tessera encode corpus.jsonl.gz --eos -o train.bin",
      "tessera encode data/ --eos -f megatron -o corpus_text_document",
  };
  command.run = [&](const CommandContext& context) { run_encode(options, sharding, context); };
  return command;
}

}  // namespace tessera::app
