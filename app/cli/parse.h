// The command line, through CLI11, and then --config.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/command.h"

namespace tessera::app {

// Fills in the options of the command that `arguments` names, and returns it. Returns null after printing
// --help or --version. A wrong command line is a UsageError.
const Command* parse_command_line(const std::vector<Command>& commands,
                                  std::span<const std::string> arguments);

}  // namespace tessera::app
