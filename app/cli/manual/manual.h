// The pages and completion scripts that the build makes from the commands' definitions.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "commands/command.h"

namespace tessera::app {

// `text`, with each of some characters spelled another way.
inline std::string respelled(std::string_view text, const std::map<char, std::string_view>& spellings) {
  std::string result;
  for (const char& letter : text)
    result += spellings.contains(letter) ? spellings.at(letter) : std::string_view(&letter, 1);
  return result;
}

std::string man_page(const std::vector<Command>& commands);
std::string reference_page(const std::vector<Command>& commands);  // docs/reference.md

std::string python_module(const std::vector<Command>& commands);  // tessera/commands.py

std::string bash_completion(const std::vector<Command>& commands);
std::string zsh_completion(const std::vector<Command>& commands);
std::string fish_completion(const std::vector<Command>& commands);

}  // namespace tessera::app
