#include "commands/options/groups.h"
#include "eval/task.h"

namespace tessera {

void add_protocol_options(Command& command, eval::Task& task) {
  command.group("Protocol");
  command
      .option("--window", "N", task.window,
              "The most tokens that the model sees (default: its limit, up to 4096)")
      .between(1, UINT32_MAX);
  command
      .option("--stride", "S", task.stride,
              "Start a window every S tokens, with no BOS token (default: rolling windows)")
      .between(1, UINT32_MAX)
      .answers("protocol");
  command.flag("--last-word", task.last_word, "Score only each document's last word, as for LAMBADA")
      .answers("protocol");
  command
      .flag("--llama-cpp", task.llama_cpp,
            "Score as llama-perplexity does: the second half of each window of 512")
      .answers("protocol");
  command
      .option("--choice-delimiter", "STRING", task.choice_delimiter,
              "What comes between a context and a choice (default: a space)")
      .may_be_empty();
  command.flag("--allow-split-join", task.allow_split_join,
               "Let a continuation go on with the last word of its context");
  command.option("--limit", "N", task.limit, "Stop after N documents or records").between(1, 1e19);
  command.option("--bos-id", "N", task.bos_id, "Use this id as the BOS token");
}

}  // namespace tessera
