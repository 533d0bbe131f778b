// Completion scripts. Each offers commands, then options, and for an option's value its words or file names.
#include <fmt/core.h>

#include <algorithm>

#include "manual/manual.h"

namespace tessera::app {
namespace {

// The options that can be typed, --help among them.
std::vector<Option> named_options(const Command& command) {
  std::vector<Option> options = {{.names = "-h,--help", .help = "Show the options and examples"}};
  std::ranges::copy_if(command.options, std::back_inserter(options),
                       [](const Option& option) { return !option.is_hidden && !option.is_positional(); });
  return options;
}

bool takes_value(const Option& option) { return !option.value_name.empty(); }

bool takes_files(const Command& command) {
  return std::ranges::any_of(command.options, &Option::is_positional);
}

std::string choice_words(const Option& option) { return respelled(option.value_name, {{'|', " "}}); }

std::string bash_case(const Command& command) {
  std::string names;
  std::string values;
  for (const Option& option : named_options(command)) {
    names += (names.empty() ? "" : " ") + option.long_name();
    if (!takes_value(option)) continue;
    const std::string offer = option.takes_path()      ? "files=1"
                              : option.choices.empty() ? ":"
                                                       : fmt::format("words='{}'", choice_words(option));
    values += fmt::format("        {}) {} ;;\n", respelled(option.names, {{',', " | "}}), offer);
  }
  return fmt::format(R"(    {})
      case $previous in
{}        *) if [[ $word == -* ]]; then words='{}'; else files={}; fi ;;
      esac
      ;;
)",
                     command.name, values, names, takes_files(command) ? "1" : "''");
}

std::string zsh_quoted(std::string_view text) {
  return respelled(text, {{'\'', "'\\''"}, {'\\', "\\\\"}, {'[', "\\["}, {']', "\\]"}, {':', "\\:"}});
}

std::string zsh_case(const Command& command) {
  std::string text = fmt::format("  {})\n    _arguments -s -S", command.name);
  for (const Option& option : named_options(command)) {
    std::string rest = fmt::format("[{}]", zsh_quoted(option.help));
    if (takes_value(option)) {
      const std::string action = option.takes_path()      ? "_files"
                                 : option.choices.empty() ? " "
                                                          : fmt::format("({})", choice_words(option));
      rest += fmt::format(":{}:{}", zsh_quoted(option.value_name), action);
    }
    if (const std::string letter = option.short_name(); !letter.empty())
      text += fmt::format(" \\\n      '{}{}{}'", letter, takes_value(option) ? "+" : "", rest);
    text += fmt::format(" \\\n      '{}{}{}'", option.long_name(), takes_value(option) ? "=" : "", rest);
  }
  return text + (takes_files(command) ? " \\\n      '*:file:_files'" : "") + "\n    ;;\n";
}

std::string fish_quoted(std::string_view text) { return respelled(text, {{'\'', "\\'"}, {'\\', "\\\\"}}); }

std::string fish_lines(const Command& command) {
  const std::string start = fmt::format("    complete -c $program -n '__tessera_runs {}'", command.name);
  std::string text = fmt::format("\n    complete -c $program -n __tessera_runs -a {} -d '{}'\n", command.name,
                                 fish_quoted(command.summary));
  if (!takes_files(command)) text += start + " -f\n";
  for (const Option& option : named_options(command)) {
    text += start;
    if (const std::string letter = option.short_name(); !letter.empty()) text += " -s " + letter.substr(1);
    text += " -l " + option.long_name().substr(2);
    if (takes_value(option)) text += option.takes_path() ? " -r -F" : " -x";
    if (!option.choices.empty()) text += fmt::format(" -a '{}'", choice_words(option));
    text += fmt::format(" -d '{}'\n", fish_quoted(option.help));
  }
  return text;
}

}  // namespace

std::string bash_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + " ";
    cases += bash_case(command);
  }
  return fmt::format(R"(_tessera() {{
  local word=$2 previous=$3 words='' files='' command=''
  ((COMP_CWORD == 1)) || command=${{COMP_WORDS[1]}}
  # Bash makes three words of --option=value.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $command in
    '') words='{}--help --version' ;;
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  [[ -z $files ]] || compopt -o default
}}
complete -F _tessera tessera tessera-mpi
)",
                     names, cases);
}

std::string zsh_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += fmt::format("    '{}:{}'\n", command.name, zsh_quoted(command.summary));
    cases += zsh_case(command);
  }
  return fmt::format(R"(#compdef tessera tessera-mpi

if ((CURRENT == 2)); then
  local -a names=(
{}  )
  [[ $PREFIX == -* ]] && names=('--help:List the commands' '--version:Show the version and the kernels')
  _describe command names
  return
fi

shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish_completion(const std::vector<Command>& commands) {
  std::string text =
      R"(# Whether the line's command is the one named; with no name, whether there is none yet.
function __tessera_runs
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end

for program in tessera tessera-mpi
    complete -c $program -n __tessera_runs -f
    complete -c $program -n __tessera_runs -l help -d 'List the commands'
    complete -c $program -n __tessera_runs -l version -d 'Show the version and the kernels'
)";
  for (const Command& command : commands) text += fish_lines(command);
  return text + "end\n";
}

}  // namespace tessera::app
