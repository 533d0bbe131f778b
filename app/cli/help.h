// What the program says about itself, all made from the commands' definitions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "commands/command.h"

namespace tessera::app {

constexpr std::string_view kPurpose = "Tokenize corpora, write readable debug files, and score model outputs";

std::string synopsis(const Option& option);    // "-o, --output PATH"
std::string synopsis(const Command& command);  // "tessera encode [OPTIONS] [FILE...]"

struct OptionGroup {
  std::string heading;
  std::vector<const Option*> options;
};

// The options that are not hidden, under their headings.
std::vector<OptionGroup> visible_groups(const Command& command);

std::string version_text();
std::string overview(const std::vector<Command>& commands);
std::string help_text(const Command& command);

// Error messages that suggest the nearest name.
std::string unknown_command(const std::vector<Command>& commands, std::string_view given);
std::string unknown_option(const Command& command, std::string_view given);

}  // namespace tessera::app
