// tessera/commands.py: a typed function with a docstring for each command. Its body hands the keywords on.
#include <fmt/core.h>

#include "help.h"
#include "keywords.h"
#include "manual/manual.h"

namespace tessera::app {
namespace {

constexpr std::string_view kModuleStart =
    R"("""A function for each command of `tessera`, with the command's options as keywords.

Each returns what --json prints, or the rows of a command that lists rows. The build makes this file from the
commands' tables.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from tessera._arguments import Path
from tessera._commands import run as _run
)";

std::string type_of_one(const Option& option) {
  if (option.number != Option::Number::none) return option.number == Option::Number::whole ? "int" : "float";
  if (!option.choices.empty())
    return fmt::format("Literal[\"{}\"]", respelled(option.value_name, {{'|', "\", \""}}));
  static const std::map<std::string, std::string> kTypes = {{"STRING", "str"},
                                                            {"REGEX", "str"},
                                                            {"PATTERN", "str"},
                                                            {"NAME", "str"},
                                                            {"FIELD", "str"},
                                                            {"ID", "int"},
                                                            {"N", "float | str"},
                                                            {"A,B", "str | int"},
                                                            {"A-B", "str | int | range"},
                                                            {"I/N", "str | tuple[int, int]"},
                                                            {"J/K", "str | tuple[int, int]"},
                                                            {"W:PATH", "str | Mapping[Any, float]"},
                                                            {"TEXT=ID", "str | Mapping[str, int]"},
                                                            {"NAME=VALUE", "str | Mapping[str, Any]"}};
  const auto found = kTypes.find(option.is_positional() ? option.names : option.value_name);
  return found == kTypes.end() ? "Path" : found->second;
}

std::string parameter(const Option& option) {
  if (option.flag != nullptr) return fmt::format("    {}: bool | None = None,\n", keyword_of(option));
  std::string type = type_of_one(option);
  if (option.takes_many() || option.value_name == "A,B")
    type += fmt::format(" | Iterable[{}]", type.substr(0, type.find(" | Mapping")));
  return fmt::format("    {}: {}{},\n", keyword_of(option), type, option.is_required ? "" : " | None = None");
}

// A function has no standard streams to fall back on.
std::string description(const Option& option) {
  std::string help = with_keywords(option.help);
  for (const std::string_view remark : {" (default: standard input)", " (default: standard output)"}) {
    if (const std::size_t at = help.find(remark); at != std::string::npos) help.erase(at, remark.size());
  }
  return fmt::format("        {}: {}\n", keyword_of(option), respelled(help, {{'\\', "\\\\"}}));
}

std::string function_of(const Command& command) {
  std::string positional, keywords, docstring;
  for (const OptionGroup& group : visible_groups(command)) {
    docstring += fmt::format("\n    {}:\n", group.heading);
    for (const Option* option : group.options) {
      (option->is_positional() ? positional : keywords) += parameter(*option);
      docstring += description(*option);
    }
  }
  return fmt::format(R"(

def {0}(
{1}    *,
{2}) -> Any:
    """{3}, as `tessera {0}` does.
{4}    """
    return _run("{0}", locals())
)",
                     command.name, positional, keywords, with_keywords(command.summary), docstring);
}

}  // namespace

std::string python_module(const std::vector<Command>& commands) {
  std::string names, functions;
  for (const Command& command : commands) {
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", command.name);
    functions += function_of(command);
  }
  return fmt::format("{}\n__all__ = [{}]\n{}", kModuleStart, names, functions);
}

}  // namespace tessera::app
