// What the program says about itself, all made from the commands' definitions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command.h"

namespace tessera::app {

bool is_positional(const Option& option);
std::string long_name(const Option& option);   // "--output"
std::string value_name(const Option& option);  // "PATH" or "u16|u32"

std::string version_text();
std::string overview(const std::vector<Command>& commands);
std::string help_text(const Command& command);

// Error messages that suggest the nearest name.
std::string unknown_command(const std::vector<Command>& commands, std::string_view given);
std::string unknown_option(const Command& command, std::string_view given);

}  // namespace tessera::app
