#include "commands/encode.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command encode_command() {
  Command command("encode", "Turn text into token ids");
  auto& options = command.keep<EncodeOptions>();
  add_input_options(command, options.input);

  add_token_output_options(command, options.output);
  command.flag("--offsets", options.output.offsets, "Add each token's byte range to jsonl");
  command.option("--per-document", "FILE", options.per_document,
                 "Write where each document came from and where it went, as JSONL");
  add_keep_option(command, options.input);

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
