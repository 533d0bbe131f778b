#include "parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/outputs.h"
#include "base/parse_number.h"
#include "config.h"
#include "help.h"

namespace tessera::app {
namespace {

// CLI11's own conversion reads 010 as octal and lets -1 wrap around.
template <class Number>
Number to_number(const Option& option, const std::string& text) {
  const std::optional<Number> value = parse_number<Number>(text);
  const auto real = static_cast<double>(value.value_or(0));
  if (!value || !std::isfinite(real)) {
    const char* kind = std::is_floating_point_v<Number> ? "a finite number"
                       : std::is_signed_v<Number>       ? "a whole number"
                                                        : "a whole number from 0";
    fail_usage("{}: \"{}\" is not {}", long_name(option), text, kind);
  }
  if (option.bounds && (real < option.bounds->first || real > option.bounds->second)) {
    fail_usage("{}: {} is out of range; give {} to {}", long_name(option), text, option.bounds->first,
               option.bounds->second);
  }
  return *value;
}

struct Assign {
  const Option& option;
  const std::string& text;

  void operator()(bool* target) const {
    if (text != "true" && text != "false") fail_usage("{}: give true or false", long_name(option));
    *target = text == "true";
  }
  void operator()(std::optional<std::string>* target) const { *target = text; }
  void operator()(std::string* target) const {
    // Most likely an unset shell variable, which must not pass for the default.
    if (text.empty() && !option.takes_empty)
      fail_usage("{} is empty; give it a value or leave it out", long_name(option));
    *target = text;
  }
  void operator()(std::vector<std::string>* target) const { target->push_back(text); }
  void operator()(const std::function<void(const std::string&)>& parse) const { parse(text); }
  template <class Number>
  void operator()(Number* target) const {
    *target = to_number<Number>(option, text);
  }
  template <class T>
  void operator()(std::optional<T>* target) const {
    (*this)(&target->emplace());
  }
};

void assign(const Option& option, const std::string& text) {
  if (!option.choices.empty() && std::count(option.choices.begin(), option.choices.end(), text) == 0) {
    fail_usage("{}: \"{}\" is not known; give {}", long_name(option), text, value_name(option));
  }
  std::visit(Assign{option, text}, option.target);
}

CLI::Option* declare(CLI::App& parser, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) return parser.add_flag(option.names, **flag);
  const auto assign_last = [&option](const CLI::results_t& values) {
    assign(option, values.back());
    return true;
  };
  return parser.add_option(option.names, assign_last)->take_last();
}

// In reverse, as CLI11 wants them. It would take the argument after an empty "--text=" as the value.
std::vector<std::string> words_for_parser(std::span<char*> arguments) {
  std::vector<std::string> words;
  bool options_ended = false;
  for (const std::string_view word : arguments) {
    options_ended |= word == "--";
    const bool has_empty_value =
        !options_ended && word.starts_with("--") && word.find('=') == word.size() - 1;
    words.emplace_back(word.substr(0, word.size() - has_empty_value));
    if (has_empty_value) words.emplace_back();
  }
  std::ranges::reverse(words);
  return words;
}

const Command& find_command(const std::vector<Command>& commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found == commands.end()) fail_usage("{}", unknown_command(commands, name));
  return *found;
}

using Given = std::vector<const Option*>;

// Files are what CLI11 leaves over. Declared to it, one named [a,b] would be read as a list.
void assign_files(const Command& command, const std::vector<std::string>& words, Given& given) {
  const auto files = std::ranges::find_if(command.options, is_positional);
  bool options_ended = false;
  for (const std::string& word : words) {
    if (word == "--" && !std::exchange(options_ended, true)) continue;
    if (files == command.options.end() || (!options_ended && word.size() > 1 && word.starts_with('-'))) {
      fail_usage("{}", unknown_option(command, word));
    }
    assign(*files, word);
    given.push_back(&*files);
  }
}

// Gives a setting to its option, unless the command line has given that option or one in its place.
const Option* apply_setting(const Command& command, const Setting& setting, const Given& given) {
  const auto option = std::ranges::find(command.options, setting.option, long_name);
  if (option == command.options.end()) fail_usage("{}", unknown_option(command, setting.option));
  const auto replaces_it = [&](const Option* other) {
    return other == &*option || (!option->question.empty() && other->question == option->question);
  };
  if (std::ranges::any_of(given, replaces_it)) return &*option;
  if (setting.values.size() != 1)
    fail_usage("{} takes one value; write it as on the command line", setting.option);
  assign(*option, setting.values.front());
  return &*option;
}

void apply_config(const std::vector<Command>& commands, const Command& command, const std::string& path,
                  Given& given) {
  const Given on_command_line = given;
  for (const Setting& setting : read_config(path)) {
    with_place(path, [&] {
      if (&find_command(commands, setting.table) == &command)
        given.push_back(apply_setting(command, setting, on_command_line));
    });
  }
  for (const Option* option : given) {
    std::string* const* value = std::get_if<std::string*>(&option->target);
    if (value != nullptr && *value != &path) refuse_overwriting_inputs(**value, {&path, 1});
  }
}

// Returns false where --help was asked for.
bool parse_options(const std::vector<Command>& commands, const Command& command, const std::string& config,
                   std::span<char*> arguments) {
  CLI::App parser;
  parser.allow_extras();
  std::vector<std::pair<const Option*, const CLI::Option*>> declared;
  for (const Option& option : command.options) {
    if (!is_positional(option)) declared.emplace_back(&option, declare(parser, option));
  }
  try {
    parser.parse(words_for_parser(arguments));
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ArgumentMismatch&) {
    // Any option takes the next word as its value, so only the last can lack one.
    fail_usage("{} needs a value; see tessera {} --help", arguments.back(), command.name);
  } catch (const CLI::Error& error) {
    fail_usage("{}; see tessera {} --help", error.what(), command.name);
  }

  Given given;
  for (const auto& [option, found] : declared) {
    if (found->count() != 0) given.push_back(option);
  }
  assign_files(command, parser.remaining(), given);
  if (!config.empty()) apply_config(commands, command, config, given);
  for (const Option& option : command.options) {
    if (option.is_required && std::ranges::count(given, &option) == 0) {
      fail_usage("{} is missing; see tessera {} --help", long_name(option), command.name);
    }
  }
  return true;
}

const Command* print(const std::string& text) {
  OutputFile("-").write(text);
  return nullptr;
}

}  // namespace

const Command* parse_command_line(const std::vector<Command>& commands, const std::string& config,
                                  std::span<char*> arguments) {
  if (arguments.empty()) fail_usage("no command given; see tessera --help");
  const std::string_view first = arguments.front();
  if (first == "--version" || first == "-V") return print(version_text());
  if (first == "help" && arguments.size() > 1 && arguments[1][0] != '-')
    return print(help_text(find_command(commands, arguments[1])));
  if (first == "--help" || first == "-h" || first == "help") return print(overview(commands));
  const Command& command = find_command(commands, first);
  return parse_options(commands, command, config, arguments.subspan(1)) ? &command
                                                                        : print(help_text(command));
}

}  // namespace tessera::app
