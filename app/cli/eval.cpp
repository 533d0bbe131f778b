#include "commands/eval.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command eval_command() {
  Command command("eval", "Cross-entropy from text and a checkpoint");
  auto& options = command.keep<EvalOptions>();

  command.group("Model");
  command
      .option("--model", "PATH|HUB-NAME", options.model,
              "A checkpoint's or a LoRA adapter's folder, a GGUF file, or a name in the Hugging Face cache")
      .required();
  command.option("--baseline", "PATH|HUB-NAME", options.baseline,
                 "Compare with this model, or with a file that --save-baseline wrote");
  command.option("--save-baseline", "FILE", options.save_baseline,
                 "Store the model's results, for --baseline in later runs");

  command.group("Protocol");
  command
      .option("--window", "N", options.task.window,
              "The most tokens that the model sees (default: its limit, up to 4096)")
      .between(1, UINT32_MAX);
  command
      .option("--stride", "S", options.task.stride,
              "Start a window every S tokens, with no BOS token (default: rolling windows)")
      .between(1, UINT32_MAX)
      .answers("protocol");
  command.flag("--last-word", options.task.last_word, "Score only each document's last word, as for LAMBADA")
      .answers("protocol");
  command
      .flag("--llama-cpp", options.task.llama_cpp,
            "Score as llama-perplexity does: the second half of each window of 512")
      .answers("protocol");
  command
      .option("--choice-delimiter", "STRING", options.task.choice_delimiter,
              "What comes between a context and a choice (default: a space)")
      .may_be_empty();

  add_input_options(command, options.task.input);
  command.flag("--ids", options.task.ids, "Read token files, not text");
  add_token_format_option(command, options.task.format,
                          "The token files' format (default: by content and name)");
  add_dtype_option(command, options.task.dtype);

  add_tokenizer_options(command, options.tokenizer);
  command.group("Tokenizer");
  command.option("--bos-id", "N", options.task.bos_id, "Use this id as the BOS token");
  add_scoring_options(command, options.precision, options.report);
  add_keep_option(command, options.task.input);
  const ShardOptions& sharding = add_shard_options(command);

  command.examples = {"tessera eval --model openai-community/gpt2 --stride 1024 wikitext2-test.txt",
                      "tessera eval --model openai-community/gpt2 --last-word lambada-test.jsonl",
                      "tessera eval --model model-Q4_K_M.gguf --llama-cpp wikitext2-test.txt",
                      "tessera eval --model model-Q4_K_M.gguf --baseline ./checkpoint notes.txt",
                      "tessera eval --model ./checkpoint --debug-file losses.html notes.txt"};
  command.run = [&](const CommandContext& context) { run_eval(options, sharding, context); };
  return command;
}

}  // namespace tessera::app
