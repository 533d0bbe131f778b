#include "parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/outputs.h"
#include "config.h"
#include "help.h"

namespace tessera::app {
namespace {

// CLI11 reads [a,b] as a list and [[aa]] as an escape. A NUL after the bracket hides it until parsing is
// over.
std::string guarded(std::string word) {
  if (word.ends_with(']') || word.ends_with('\0')) word.push_back('\0');
  return word;
}

std::string unguarded(std::string word) {
  if (word.ends_with('\0')) word.pop_back();
  return word;
}

void add_checks(CLI::Option& declared, const Option& option) {
  declared.transform(unguarded);
  if (!option.choices.empty()) declared.check(CLI::IsMember(option.choices));
  declared.check([&option](const std::string& text) -> std::string {
    // An empty string is most likely an unset shell variable, which must not pass for the default.
    if (text.empty() && option.is_string && !option.takes_empty) return "it is empty";
    const std::optional<double> value = parse_number<double>(text);
    if (!option.bounds || !value || (*value >= option.bounds->first && *value <= option.bounds->second))
      return "";
    return fmt::format("{} is not between {} and {}", text, option.bounds->first, option.bounds->second);
  });
}

void declare(CLI::App& parser, const Option& option) {
  // The values that CLI11 passes are not used, since after "{}" it adds a marker of its own.
  CLI::Option* declared = parser.add_option(option.names, [&](const CLI::results_t&) {
    CLI::Option& parsed = *parser.get_option(option.long_name());
    if (option.flag == nullptr) {
      std::span values(parsed.results());
      if (option.is_single && std::ranges::count(values, values.back()) != std::ssize(values))
        fail_usage("{} takes one value, and has {}; run once for each", option.long_name(), values.size());
      if (!option.is_repeatable && !option.is_positional()) values = values.last(1);
      for (const std::string& text : values) from_option(option.long_name(), [&] { option.assign(text); });
    } else if (*option.flag = parsed.as<bool>(); !*option.flag) {
      parsed.clear();  // --lines=false excludes nothing
    }
    return true;
  });
  declared->required(option.is_required);
  option.is_repeatable || option.is_single ? declared->take_all() : declared->take_last();
  if (option.flag != nullptr) declared->expected(0);
  if (option.is_positional() && !option.is_string) declared->expected(1 << 20)->take_all();
  add_checks(*declared, option);
}

const Command& find_command(const std::vector<Command>& commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found == commands.end()) fail_usage("{}", unknown_command(commands, name));
  return *found;
}

// Hands the file's values to the parser, except where the command line has the option or one that excludes
// it.
void apply_config(CLI::App& parser, const std::vector<Command>& commands, const Command& command,
                  const std::string& path) {
  const auto is_given = [&](const CLI::Option* option) {
    return std::ranges::count(parser.parse_order(), option) != 0;
  };
  // --lines=false excludes nothing.
  const auto is_chosen = [&](const CLI::Option* option) {
    return is_given(option) && (option->get_expected() != 0 || option->as<bool>());
  };
  for (const ConfigEntry& entry : read_config(path)) {
    from_option(path, [&] {
      if (&find_command(commands, entry.table) != &command) return;
      const auto option = std::ranges::find(command.options, entry.option, &Option::long_name);
      if (option == command.options.end()) fail("{}", unknown_option(command, entry.option));
      CLI::Option* declared = parser.get_option(entry.option);
      if (is_given(declared) || std::ranges::any_of(declared->get_excludes(), is_chosen)) return;
      if (entry.values.size() != 1 && !option->is_repeatable)
        fail("{} takes one value; write it as on the command line", entry.option);
      if (option->flag != nullptr && entry.values[0] != "true" && entry.values[0] != "false")
        fail("{}: give true or false", entry.option);
      try {
        for (const std::string& value : entry.values) declared->add_result(guarded(value));
        declared->run_callback();
      } catch (const CLI::Error& error) {
        fail("{}; see tessera {} --help", error.what(), command.name);
      }
    });
  }
  for (const Option& option : command.options) {
    if (!option.takes_path() || &option == &command.options.back()) continue;
    for (const std::string& other : parser[option.long_name()]->results())
      refuse_overwriting_inputs(unguarded(other), {&path, 1});
  }
}

// CLI11 wants the words in reverse, and would take the word after an empty "--text=" as its value.
std::vector<std::string> words_for_parser(std::span<const std::string> arguments) {
  std::vector<std::string> words;
  bool options_ended = false;
  for (const std::string_view word : arguments) {
    options_ended |= word == "--";
    const bool has_empty_value =
        !options_ended && word.starts_with("--") && word.find('=') == word.size() - 1;
    words.push_back(guarded(std::string(word.substr(0, word.size() - has_empty_value))));
    if (has_empty_value) words.emplace_back();
  }
  std::ranges::reverse(words);
  return words;
}

const Command* print(const std::string& text) {
  OutputFile("-").write(text);
  return nullptr;
}

const Command* parse_options(const std::vector<Command>& commands, const Command& command,
                             std::span<const std::string> arguments) {
  CLI::App parser;
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 206
  // As in earlier versions, the callbacks must settle what was given before it is checked.
  parser.option_defaults()->callback_priority(CLI::CallbackPriority::PreRequirementsCheckPreHelp);
#endif
  // Callbacks run in the order of declaration, so the file's values are in place before the rest.
  parser
      .add_option_function<std::string>(
          "--config", [&](const std::string& path) { apply_config(parser, commands, command, path); })
      ->take_last();
  add_checks(*parser.get_option("--config"), command.options.back());
  for (auto option = command.options.begin(); option + 1 != command.options.end(); ++option) {
    declare(parser, *option);
    for (auto rival = command.options.begin(); rival != option && !option->question.empty(); ++rival) {
      if (rival->question == option->question)
        parser.get_option(option->long_name())->excludes(rival->long_name());
    }
  }
  try {
    parser.parse(words_for_parser(arguments));
    return &command;
  } catch (const CLI::CallForHelp&) {
    return print(help_text(command));
  } catch (const CLI::ArgumentMismatch&) {
    // Any option takes the next word as its value, so only the last can lack one.
    fail_usage("{} needs a value; see tessera {} --help", arguments.back(), command.name);
  } catch (const CLI::Error& error) {
    // A misspelt option explains more than the missing one that it was meant to be.
    for (const std::string& word : parser.remaining()) {
      if (word != "--") fail_usage("{}", unknown_option(command, unguarded(word)));
    }
    if (error.get_name() == "ExcludesError") fail_usage("{}; give one of them", error.what());
    fail_usage("{}; see tessera {} --help", error.what(), command.name);
  }
}

}  // namespace

const Command* parse_command_line(const std::vector<Command>& commands,
                                  std::span<const std::string> arguments) {
  if (arguments.empty()) fail_usage("no command given; see tessera --help");
  const std::string_view first = arguments.front();
  if (first == "--version" || first == "-V") return print(version_text());
  if (first == "help" && arguments.size() > 1 && arguments[1][0] != '-')
    return print(help_text(find_command(commands, arguments[1])));
  if (first == "--help" || first == "-h" || first == "help") return print(overview(commands));
  return parse_options(commands, find_command(commands, first), arguments.subspan(1));
}

}  // namespace tessera::app
