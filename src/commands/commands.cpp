#include "commands/commands.h"

#include "commands/fingerprints.h"

namespace tessera {

void add_general_options(Command& command, GeneralOptions& options) {
  command.group("General");
  command.option("-j,--threads", "N", options.threads, "Threads to use (default: all the cores allowed)")
      .between(1, kMaxThreads);
  command.flag("-q,--quiet", options.quiet, "Show errors only");
  command.flag("-v,--verbose", options.verbose, "Say what is being done");
  command.choice<ColorChoice>(
      "--color", options.color,
      {{"auto", ColorChoice::on_terminal}, {"always", ColorChoice::always}, {"never", ColorChoice::never}},
      "When to use colour (auto: on a terminal, unless NO_COLOR is set)");
  // The parser acts on this option itself, and expects it last.
  command.parsed("--config", "FILE", nullptr, "Read options from this command's table in a TOML file")
      .is_string = true;
}

std::vector<Command> all_commands(GeneralOptions& general) {
  std::vector<Command> commands = {encode_command(),  decode_command(), count_command(), pack_command(),
                                   dump_command(),    grep_command(),   vocab_command(), stats_command(),
                                   compare_command(), score_command(),  eval_command(),  merge_command()};
  for (Command& command : commands) {
    hash_options_when_run(command);
    add_general_options(command, general);
  }
  return commands;
}

}  // namespace tessera
