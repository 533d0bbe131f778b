// The commands, in the order of --help. Each is defined in a file of its name.
#pragma once

#include <vector>

#include "command.h"

namespace tessera::app {

Command encode_command();
Command decode_command();
Command count_command();
Command dump_command();
Command compare_command();
Command score_command();

Command eval_command();
Command merge_command();

std::vector<Command> all_commands();

}  // namespace tessera::app
