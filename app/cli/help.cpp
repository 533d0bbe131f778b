#include "help.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/cpu.h"
#include "base/version.h"
#include "tokenize/load.h"

namespace tessera::app {
namespace {

constexpr std::size_t kHelpColumn = 30;
constexpr std::size_t kHelpWidth = 100;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

std::string suggestion(const std::vector<std::string>& names, std::string_view given,
                       const std::string& otherwise) {
  std::string advice = otherwise;
  std::size_t least = given.size() > 3 ? 3 : 2;
  for (const std::string& name : names) {
    const std::size_t distance = given.size() > 3 && name.starts_with(given) ? 1 : edit_distance(given, name);
    if (distance >= least) continue;
    least = distance;
    advice = fmt::format("did you mean {}?", name);
  }
  return advice;
}

std::string help_row(const Option& option) {
  std::string row = fmt::format("  {}{}", option.names.starts_with("--") ? "    " : "", synopsis(option));
  if (row.size() + 2 > kHelpColumn) {
    row += "\n" + std::string(kHelpColumn, ' ');
  } else {
    row.resize(kHelpColumn, ' ');
  }
  std::string_view rest = option.help;
  while (rest.size() > kHelpWidth - kHelpColumn) {
    const std::size_t space = rest.rfind(' ', kHelpWidth - kHelpColumn);
    if (space == std::string_view::npos) break;
    row += fmt::format("{}\n{:{}}", rest.substr(0, space), "", kHelpColumn);
    rest.remove_prefix(space + 1);
  }
  return fmt::format("{}{}\n", row, rest);
}

}  // namespace

std::string synopsis(const Option& option) {
  const std::string letter = option.short_name();
  return (letter.empty() ? "" : letter + ", ") + option.long_name() +
         (option.value_name.empty() ? "" : " " + option.value_name);
}

std::string synopsis(const Command& command) {
  std::string text = "tessera " + command.name;
  for (const Option& option : command.options) {
    if (option.is_required)
      text += " " + option.long_name() + (option.is_positional() ? "" : " " + option.value_name);
  }
  text += " [OPTIONS]";
  for (const Option& option : command.options) {
    if (option.is_positional() && !option.is_required) text += fmt::format(" [{}...]", option.names);
  }
  return text;
}

std::vector<OptionGroup> visible_groups(const Command& command) {
  std::vector<OptionGroup> groups;
  for (const Option& option : command.options) {
    if (option.is_hidden) continue;
    auto group = std::ranges::find(groups, option.group, &OptionGroup::heading);
    if (group == groups.end()) group = groups.insert(group, {option.group, {}});
    group->options.push_back(&option);
  }
  return groups;
}

std::string version_text() {
  const CpuLevel level = cpu_level();
  return fmt::format("tessera {}\nUnicode {}\nkernels: {}{}\n", version(), kUnicodeVersion, name_of(level),
                     has_extension(CpuExtension::avx512_bf16, level) ? ", with bf16 matmul" : "");
}

std::string overview(const std::vector<Command>& commands) {
  std::string text = fmt::format("{}.\n\nUsage: tessera COMMAND [OPTIONS]\n\nCommands:\n", kPurpose);
  for (const Command& command : commands) text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text +
         "\nSee tessera COMMAND --help for its options, and tessera --version for the kernels in use.\n";
}

std::string help_text(const Command& command) {
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, synopsis(command));
  for (const OptionGroup& group : visible_groups(command)) {
    text += fmt::format("\n{}:\n", group.heading);
    for (const Option* option : group.options) text += help_row(*option);
  }
  text += "\nExamples:\n";
  for (const std::string& example : command.examples) text += fmt::format("  {}\n", example);
  return text;
}

std::string unknown_command(const std::vector<Command>& commands, std::string_view given) {
  if (given.starts_with('-')) {
    return fmt::format(
        "{} cannot come before the command; {}", given,
        suggestion({"--help", "--version"}, given, "name the command first, or see tessera --help"));
  }
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.push_back(command.name);
  return fmt::format("\"{}\" is not a command; {}", given, suggestion(names, given, "see tessera --help"));
}

std::string unknown_option(const Command& command, std::string_view given) {
  std::vector<std::string> names = {"--help"};
  for (const Option& option : command.options) {
    if (!option.is_hidden && !option.is_positional()) names.push_back(option.long_name());
  }
  given = given.substr(0, given.find('='));
  return fmt::format("{} does not take \"{}\"; {}", command.name, given,
                     suggestion(names, given, fmt::format("see tessera {} --help", command.name)));
}

}  // namespace tessera::app
