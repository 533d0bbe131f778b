// The commands, in the order of --help. Each is defined in the file of its name, with its table of options.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/command.h"

namespace tessera {

Command encode_command();
Command decode_command();
Command count_command();
Command pack_command();
Command dump_command();
Command grep_command();
Command vocab_command();
Command stats_command();
Command compare_command();
Command score_command();
Command eval_command();
Command merge_command();

// The options that every command takes.
struct GeneralOptions {
  std::uint64_t threads = 0;
  bool quiet = false;
  bool verbose = false;
  ColorChoice color = ColorChoice::on_terminal;
};

void add_general_options(Command& command, GeneralOptions& options);

std::vector<Command> all_commands(GeneralOptions& general);

}  // namespace tessera
