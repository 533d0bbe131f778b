// The pages and completion scripts that the build makes from the commands' definitions.
#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace tessera::app {

std::string man_page(const std::vector<Command>& commands);
std::string reference_page(const std::vector<Command>& commands);  // docs/reference.md

std::string bash_completion(const std::vector<Command>& commands);
std::string zsh_completion(const std::vector<Command>& commands);
std::string fish_completion(const std::vector<Command>& commands);

}  // namespace tessera::app
