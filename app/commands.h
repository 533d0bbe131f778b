// The commands, in the order of --help. Each is defined in a file of its name.
#pragma once

#include <vector>

#include "command.h"

namespace tessera::app {

std::vector<Command> all_commands();

}  // namespace tessera::app
